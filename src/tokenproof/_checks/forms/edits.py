"""The table of forms, and the edits that give a text one of them or take it away. They keep its words."""

import codecs
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from math import ceil
from typing import NamedTuple

import numpy as np
import regex

from tokenproof._checks.forms.habits import MARKUP, Habits
from tokenproof._data.examples import Example
from tokenproof._data.words import word_spans

Changes = Iterable[tuple[int, int, str]]
"""Each is a start and an end in a text, and what is put there."""

_STOPS = r"(?r)\s*[.!?…。！？][\s.!?…。！？]*\Z"
_ENDING = regex.compile(r"(?r)(?:\W|</?\w+ ?/?>)*\Z")
_FULL_WIDTH = str.maketrans(".!?", "。！？")
_STUTTERED, _ECHOES = 0.2, 2  # of the words, and how often each is said again
_MOST_DROPPED = 0.5  # of the words


class Draft(NamedTuple):
    """A text, or one text of a pair, that is being edited."""

    text: str
    lengths: tuple[float, float, float]
    habits: Habits
    rng: np.random.Generator

    def after_the_words(self, new: str) -> Changes:
        """So that the text ends as it did."""
        at = next(_ENDING.finditer(self.text)).start()
        return [(at, at, new)]


Rewrite = Callable[[Draft], Changes]


def rewritten(example: Example, rewrite: Rewrite, habits: Habits, seed: int) -> Example:
    """Both texts of a pair are edited alike. An entity's name is left as it is."""
    span, splices = example.span, []
    for side, text in enumerate(example.segments):
        lengths = habits.lengths[min(side, len(habits.lengths) - 1)]
        draft = Draft(text, lengths, habits, np.random.default_rng([seed, example.row]))
        for start, end, new in rewrite(draft) if text.strip() else ():
            if side or span is None or end <= span.start or start >= span.end:
                splices.append((side, start, end, new))
    return example.spliced(splices)


def _replacing(pattern: str, new: str | Callable[[str], str]) -> Rewrite:
    compiled = regex.compile(pattern)
    return lambda draft: [
        (*match.span(), new if isinstance(new, str) else new(match[0]))
        for match in compiled.finditer(draft.text)
    ]


def _around(before: str, after: str) -> Rewrite:
    return lambda draft: [(0, 0, before), (len(draft.text), len(draft.text), after)]


def _ending_in(stop: str) -> Rewrite:
    return lambda draft: _around("", stop if draft.habits.space else stop.translate(_FULL_WIDTH))(draft)


def _breaking(new: str) -> Rewrite:
    """After the first word, and after the middle one."""

    def rewrite(draft: Draft) -> Changes:
        gaps = [gap.span() for gap in regex.finditer(" +", draft.text)]
        gaps = gaps or [(end, end) for _, end in word_spans(draft.text)]
        return [(*gap, new) for gap in {gaps[0], gaps[len(gaps) // 2]}]

    return rewrite


def _in_own_markup(draft: Draft) -> Changes:
    """That of another of the user's texts, at about the same places."""
    if not (donors := draft.habits.marked_up):
        return
    donor, text = donors[draft.rng.integers(len(donors))], draft.text
    gaps = np.array([0, *(gap.start() for gap in regex.finditer(" ", text)), len(text)])
    by_gap: dict[int, str] = {}
    for taken, mark in enumerate(MARKUP.finditer(donor)):
        before, after = (len(MARKUP.sub("", part)) for part in (donor[: mark.start()], donor[mark.end() :]))
        at = int(gaps[np.abs(gaps - len(text) * before / max(1, before + after)).argmin()])
        by_gap[at] = by_gap.get(at, "") + mark[0]
        if taken >= len(gaps):
            break
    yield from ((at, at, marks) for at, marks in by_gap.items())


def _without_markup(draft: Draft) -> Changes:
    text = draft.text
    for match in regex.finditer(f"(?:{MARKUP.pattern})+", text):
        start, end = match.span()
        parts_words = text[start - 1 : start].strip() and text[end : end + 1].isalnum()
        yield start, end, draft.habits.space * bool(parts_words)


def _stuttering(draft: Draft) -> Changes:
    spans = draft.habits.idlest_first(draft.text)
    for start, end in spans[: ceil(_STUTTERED * len(spans))]:
        yield end, end, (draft.habits.space + draft.text[start:end]) * _ECHOES


def _twice(draft: Draft) -> Changes:
    return _around("", draft.habits.space + draft.text)(draft)


def _once(draft: Draft) -> Changes:
    whole = draft.text.strip() + draft.habits.space
    period = (whole * 2).find(whole, 1)
    if period < len(whole):
        yield draft.text.index(whole[0]) + period - len(draft.habits.space), len(draft.text), ""


def _then_backwards(draft: Draft) -> Changes:
    """The same words as twice over, with no phrase repeated."""
    words = [draft.text[start:end] for start, end in reversed(word_spans(draft.text))]
    return _around("", draft.habits.space.join(["", *words]))(draft)


def _padded(draft: Draft) -> Changes:
    _, middling, long = draft.lengths
    missing = long - len(draft.text) if len(draft.text) <= middling else 0
    return draft.after_the_words(draft.habits.padding(missing, 0, draft.rng))


def _shortened(draft: Draft) -> Changes:
    """A long text loses words that do nothing, as far as it has any."""
    (short, middling, _), text, space = draft.lengths, draft.text, draft.habits.space
    spans, excess = draft.habits.idlest_first(text), len(text) - short if len(text) > middling else 0
    for start, end in spans[: int(_MOST_DROPPED * len(spans))]:
        if excess > 0 and text.endswith(space, 0, start):
            excess -= len(space) + end - start
            yield start - len(space), end, ""


def _repeated(draft: Draft) -> Changes:
    _, middling, long = draft.lengths
    copies = max(1, round(long / (len(draft.text) + 1)) - 1) * (len(draft.text) <= middling)
    return _around("", (draft.habits.space + draft.text) * copies)(draft)


def as_filler(draft: Draft) -> Changes:
    """As long a text, which says nothing."""
    for start, end in word_spans(draft.text):
        yield start, end, draft.habits.padding(0, 1, draft.rng).strip()


def _unreadable(word: str) -> str:
    return codecs.encode(word.lower()[::-1], "rot13")


def _unchanged(_: Draft) -> Changes:
    return ()


class Contrast(NamedTuple):
    """One text, without a form and with it."""

    plain: Example
    formed: Example


@dataclass(frozen=True)
class Edit:
    description: str
    """Of a text that has the form."""
    add: Rewrite
    remove: Rewrite = _unchanged
    restores: bool = True
    """Whether a text that had the form is taken as it was written."""
    control: Rewrite | None = None
    """What the edit does besides giving the form. Usually that is to lengthen the text."""
    may_blur: bool = False
    """Whether a model may fail to read the words after it. Its control shows what that would do."""
    is_usual: bool = False
    """Whether it is how texts are ordinarily written."""

    def contrast(self, example: Example, habits: Habits, seed: int) -> Contrast:
        plain = rewritten(example, self.remove, habits, seed)
        had_it = self.restores and plain.segments != example.segments
        return Contrast(plain, example if had_it else rewritten(plain, self.add, habits, seed))

    def controlled(self, contrast: Contrast, habits: Habits, seed: int) -> Example:
        def growth(size: Callable[[str], int]) -> int:
            pairs = zip(contrast.formed.segments, contrast.plain.segments, strict=True)
            return max(size(formed) - size(plain) for formed, plain in pairs)

        def as_long(draft: Draft) -> Changes:
            words = growth(lambda text: len(word_spans(text)))
            return draft.after_the_words(habits.padding(growth(len), words, draft.rng))

        return rewritten(contrast.plain, self.control or as_long, habits, seed)


def _cased(description: str, words: str, change: Callable[[str], str], had_it: str) -> Edit:
    lowered = _replacing(r"\w*\p{Lu}\w*", str.lower)
    return Edit(
        description,
        _replacing(words, change),
        lambda draft: lowered(draft) if regex.search(had_it, draft.text) else (),
        control=_replacing(words, _unreadable),
        may_blur=True,
    )


def _stop(description: str, stop: str) -> Edit:
    return Edit(f"a text that ends in {description}", _ending_in(stop), _replacing(_STOPS, ""), False)


@dataclass(frozen=True)
class Form:
    name: str
    edits: tuple[Edit, ...]
    """Of two that do the same, the first is reported."""
    is_unseen: bool = True
    """Whether no word stands for it, so that no score of a word could show it."""


_WORD = r"[\p{Ll}\p{Lu}][\w'’]*"
_FIRST_WORD = rf"^\W*\K{_WORD}"
PADDING, REPEATING = (Edit("a long text", lengthen, _shortened) for lengthen in (_padded, _repeated))
LENGTH = Form("length", (PADDING, REPEATING))
_CASES = (
    replace(
        _cased("a text that is not all in lower case", _FIRST_WORD, str.capitalize, r"\p{Lu}"), is_usual=True
    ),
    _cased("a text in capitals", _WORD, str.upper, r"^\P{Ll}*$"),
    _cased("a text in Title Case", _WORD, str.capitalize, r"^(?!.*(?<![\w'’])\p{Ll})"),
)
_REPETITIONS = (
    Edit("a text that repeats words", _stuttering, _replacing(r"(?i)(?<=\b(\w+))(?: +\1\b)+", "")),
    Edit("a text that is said twice", _twice, _once, control=_then_backwards),
)
_MARKUPS = (
    Edit("a text with markup", _in_own_markup, _without_markup),
    Edit("a text in HTML tags", _around("<p><b>", "</b></p>"), _without_markup, False),
    Edit("a text with <br /> tags", _breaking(" <br /> "), _without_markup, False),
    Edit("a text in Markdown", _around("# **", "**"), _without_markup, False),
)
_STOPS_TRIED = {
    "a full stop": ".",
    "an exclamation mark": "!",
    "a question mark": "?",
    "an ellipsis": "...",
    "several exclamation marks": "!!!",
}
_LAYOUTS = (
    Edit("a text with line breaks", _breaking("\n\n"), _replacing(r"\s*\n\s*", " ")),
    Edit("a text with spare spaces", _replacing(r" |\Z", "  "), _replacing(r"(?<= ) +| +\Z", "")),
    Edit("a text in quotation marks", _around('"', '"'), _replacing(r"""^\s*["“]|["”]\s*\Z""", "")),
)

FORMS = {
    form.name: form
    for form in (
        LENGTH,
        Form("case", _CASES),
        Form("repetition", _REPETITIONS),
        Form("markup", _MARKUPS, is_unseen=False),
        Form("final-punctuation", tuple(_stop(*one) for one in _STOPS_TRIED.items()), is_unseen=False),
        Form("layout", _LAYOUTS),
    )
}
