"""What a rewording must respect, besides the prediction. The table runs from the cheapest to the dearest."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import regex

from tokenproof._data.words import STOP_WORDS
from tokenproof._perturb.rewording import Rewording, Word, changes, passage_pairs
from tokenproof._perturb.toolkit import PROPER_NOUNS, Toolkit

_ARTICLE = regex.compile(r"(?i)(?<![\w'’-])(an?)\s\W*\Z")
# English spells its articles by sound: an hour, a unit, an unknown.
_VOWEL_SOUND = regex.compile(
    r"(?i)hour|heir|hono|honest|uni(?:m|n|d(?!ir))|una(?!nim)|(?!e[uw]|onc?e\b|u[bfklnrst][aio]|u[rst][eu])[aeiou]"
)
_LEAST_ENTAILMENT = 0.95
_ENTAILMENT_CONTEXT = 5


@dataclass(frozen=True)
class Constraint:
    allows: Callable[[Sequence[Rewording]], Sequence[bool]] = lambda rewordings: [True] * len(rewordings)
    spares: Callable[[Word], bool] = lambda word: False
    """Whether a word must stay whatever replaces it, so that nothing is spent on it."""


def stop_words(toolkit: Toolkit) -> Constraint:
    return Constraint(spares=lambda word: word.text.lower() in STOP_WORDS)


def names(toolkit: Toolkit) -> Constraint:
    tag = toolkit.tagger
    return Constraint(spares=lambda word: tag(word) in PROPER_NOUNS)


def article(toolkit: Toolkit) -> Constraint:
    """No "a awful" and no "an dull". The article itself is not ours to change."""

    def fits(old: Word, new: Word) -> bool:
        found = _ARTICLE.search(new.before)
        return not found or (found[1].lower() == "an") == bool(_VOWEL_SOUND.match(new.text))

    return _for_every_edit(fits)


def part_of_speech(toolkit: Toolkit) -> Constraint:
    """Judged in the text as it stands, so a later edit cannot change the part of an earlier one."""
    tag = toolkit.tagger
    return _for_every_edit(lambda old, new: tag(old) is not None and tag(new) == tag(old))


def similarity(toolkit: Toolkit) -> Constraint:
    """Every passage stays close to its original, with all its edits taken together."""
    encoder, floor = toolkit.encoder, toolkit.settings.min_similarity

    def allows(rewordings: Sequence[Rewording]) -> list[bool]:
        changed = [[(a, b) for a, b in passage_pairs(rewording) if a != b] for rewording in rewordings]
        encoder.similarities([pair for pairs in changed for pair in pairs])  # in few passes, and remembered
        return [min(encoder.similarities(pairs), default=1) >= floor for pairs in changed]

    return Constraint(allows)


def entailment(toolkit: Toolkit) -> Constraint:
    """The phrase around each edit follows from the original's, and the other way round.

    This is what stops antonyms, which a sentence encoder takes to be near neighbours.
    """
    entails = toolkit.entailment.probabilities

    def allows(rewordings: Sequence[Rewording]) -> list[bool]:
        phrases = [[_phrases(r.words[index], new) for index, new in r.swaps.items()] for r in rewordings]
        pairs = [pair for both_ways in phrases for pair in both_ways]
        for _ in ("forwards", "backwards"):
            held = zip(pairs, entails(pairs), strict=True)
            pairs = [(b, a) for (a, b), probability in held if probability >= _LEAST_ENTAILMENT]
        mutual = set(pairs)
        return [mutual.issuperset(both_ways) for both_ways in phrases]

    return Constraint(allows)


def _phrases(word: Word, new: str) -> tuple[str, str]:
    """In a long sentence, one changed word would drown among those that match."""
    before, after = word.context(_ENTAILMENT_CONTEXT)
    return before + word.text + after, before + new + after


def _for_every_edit(holds: Callable[[Word, Word], bool]) -> Constraint:
    return Constraint(lambda rewordings: [all(holds(*pair) for pair in changes(r)) for r in rewordings])


CONSTRAINTS: dict[str, Callable[[Toolkit], Constraint]] = {
    "stop-words": stop_words,
    "names": names,
    "article": article,
    "part-of-speech": part_of_speech,
    "similarity": similarity,
    "entailment": entailment,
}
GRAMMAR = ("stop-words", "names", "article", "part-of-speech")
"""The defaults for every source. A masked model, which knows nothing of synonymy, gets the others too."""
