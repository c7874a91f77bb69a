"""Natural edits of a text that comes alone, with no others from which to draw neutral words."""

from tokenproof._data.words import STOP_WORDS
from tokenproof._perturb.toolkit import TAGGERS
from tokenproof._probing.substitutes import Substitutes, cased_like
from tokenproof._probing.texts import Text

_CONTEXT_WORDS = 6
_LEAST_ENGLISH = 0.15  # of the words, as function words

_BLAND = {
    "AJ0": "certain general", "AJC": "later earlier", "AJS": "latest earliest", "AV": "also then",
    "NN2": "parts items", "NN": "part item", "NP": "Smith Jones", "XX": "also then", "CRD": "two three",
    "VVD": "used took", "VVG": "using taking", "VVN": "used taken", "VVZ": "uses takes", "VV": "use take",
    "CJ": "and as", "PR": "with in", "AT": "the this", "DT": "this that", "DP": "its their",
}  # fmt: skip
"""By how a C5 tag starts: a word that says little, and another for that word itself."""


class BlandSubstitutes(Substitutes):
    """In English, a bland word of the same part of speech. Otherwise, one of the text's own idle words."""

    def _draw(self, text: Text, index: int) -> str:
        old = text.spelling(index)
        if index in text.own or not old[0].isalnum():
            return ""
        if old.isascii() and sum(word in STOP_WORDS for word in text.words) >= _LEAST_ENGLISH * len(
            text.words
        ):
            tag = _tag(text, index)
            bland = next((words.split() for start, words in _BLAND.items() if tag.startswith(start)), [])
            return next((cased_like(old, new) for new in bland if new.casefold() != old.casefold()), "")
        return super()._draw(text, index)


def _tag(text: Text, index: int) -> str:
    unit = text.units[index]
    near = text.units[max(0, index - _CONTEXT_WORDS) : index + _CONTEXT_WORDS]
    first, *_, last = 2 * [one for one in near if one.segment == unit.segment]
    passage = text.example.segments[unit.segment][first.start : last.end]
    return TAGGERS["hanta"]()(passage).get(unit.start - first.start, "")
