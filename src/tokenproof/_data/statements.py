"""An answer as its statements, and the passages that each one cites."""

import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from itertools import accumulate, pairwise
from typing import NamedTuple

from tokenproof._data.words import Span, sentence_spans, trimmed

_MOST_PASSAGES = 99  # unless a row has more. A larger number in brackets is a year or a page.

_NUMBER = r"(?:(?:source|doc|document|passage|ref)[ .:_]{0,2}|\^)?\d{1,9}"
_ITEM = rf"{_NUMBER}(?: ?[-–—~～－] ?{_NUMBER})?"
_LIST = rf" ?{_ITEM}(?:(?: ?[,;，、；] ?|,? and ){_ITEM})* ?"
_LINK = r"\((?:https?://|#)[^\s()]*\)"
_MARK = re.compile(
    r"(?P<code>```.*?```|`[^`\n]*`)|"
    rf"(?:(?P<doubled>\[)?[\[［【〔](?P<list>{_LIST})[\]］】〕](?(doubled)\])(?:{_LINK})?)",
    re.IGNORECASE | re.DOTALL,
)
_ITEMS = re.compile(_ITEM, re.IGNORECASE)
_BETWEEN_MARKS = re.compile(r"[ \t]*(?:[,;，、]|,? and|(?P<range>[-–]))?[ \t]*")
_STOP = r"""[.!?。！？]+["”’)*_]*"""
_STOP_AHEAD, _STOP_BEHIND = re.compile(rf"{_STOP}(?=\s)"), re.compile(rf"{_STOP}\s*\Z")
_CLOSING_EMPHASIS = re.compile(r"(?<=\S)[*_]+(?=\s|\Z)")
_LABEL = re.compile(r"(?<![^\s(（])[*_]*(?:source|reference|citation)s?[*_]*:[*_]* ?\Z", re.IGNORECASE)
_NEAR = 30  # characters beside a mark, which hold its label, a full stop or the next word
_SPACES = " \t\N{NO-BREAK SPACE}\N{IDEOGRAPHIC SPACE}"


class Statement(NamedTuple):
    """A sentence of an answer."""

    start: int
    end: int
    """In the answer as it was given, where its marks are part of it."""
    text: str
    """Without its marks."""
    before: str
    """The answer up to `text`, without marks. It ends with the white space between the two."""
    cited: tuple[int, ...] = ()
    """Passages, from 0. One past the last does not exist."""
    unread: tuple[str, ...] = ()
    """Numbers in brackets that were left as text, such as [0] or [2019]."""


class _Marks(NamedTuple):
    """One mark, or several side by side."""

    start: int
    end: int
    numbers: list[int]
    is_labelled: bool = False
    """As in "Sources: [1][2]". Its `start` is then the label's."""


def statements_in(answer: str, passages: int) -> list[Statement]:
    """A mark belongs to the sentence that it stands in or follows or, at the head of a line, opens."""
    most = max(passages, _MOST_PASSAGES)
    runs = [_with_parentheses(answer, _with_label(answer, run)) for run in _runs(answer, most)]
    cuts = [_cut(answer, run) for run in runs]
    edges = [0, *(edge for cut in cuts for edge in cut), len(answer)]
    kept = [answer[start:end] for start, end in zip(edges[::2], edges[1::2], strict=True)]
    plain, places = "".join(kept), list(accumulate(map(len, kept)))[:-1]
    removed = [0, *accumulate(end - start for start, end in cuts)]

    def as_given(place: int) -> int:
        return place + removed[bisect_right(places, place)]

    opening = [_opens_a_line(answer, run) for run in runs]
    spans = _sentences(plain, [place for place, opens in zip(places, opening, strict=True) if not opens])
    starts = [start for start, _ in spans]
    own: list[list[_Marks]] = [[] for _ in spans]
    for run, place, opens in zip(runs, places, opening, strict=True):
        if spans:
            marks = own[max(0, bisect_right(starts, place - (not opens)) - 1)]
            if not (marks and run.is_labelled):  # a closing list only sums up the marks before it
                marks.append(run)
    return [
        Statement(
            start=min([as_given(start), *(run.start for run in marks)]),
            end=max([as_given(end - 1) + 1, *(run.end for run in marks)]),
            text=plain[start:end],
            before=plain[:start],
            cited=tuple(sorted({number - 1 for run in marks for number in run.numbers})),
            unread=tuple(mark[0] for mark in _MARK.finditer(plain[start:end]) if mark["list"]),
        )
        for (start, end), marks in zip(spans, own, strict=True)
    ]


def _sentences(plain: str, marked: Sequence[int]) -> list[Span]:
    """Marks show ends that the text alone hides, as after "vitamin C" or on a line with no full stop.

    Two statements that were read as one could swap their citations unseen.
    """
    cuts = {0, len(plain), *(start for start, _ in sentence_spans(plain))}
    for place in marked:
        ahead = plain[place : place + _NEAR]
        following = ahead.lstrip()[:1]
        ends_a_line = ahead.lstrip(_SPACES).startswith(("\n", "\r")) and not following.islower()
        if stop := _STOP_AHEAD.match(plain, place):
            cuts.add(stop.end())
        elif ends_a_line or (_follows_a_stop(plain, place) and following.isupper()):
            cuts.add(place)
    cuts = {stars.end() if (stars := _CLOSING_EMPHASIS.match(plain, cut)) else cut for cut in cuts}
    return [span for run in pairwise(sorted(cuts)) if (span := trimmed(plain, run))]


def _runs(answer: str, most: int) -> Iterator[_Marks]:
    run: _Marks | None = None
    for mark in _MARK.finditer(answer):
        if not (numbers := _numbers(mark["list"] or "", most)):
            continue
        if run and (between := _BETWEEN_MARKS.fullmatch(answer, run.end, mark.start())):
            spanned = range(run.numbers[-1], numbers[0]) if between["range"] else ()
            run.numbers.extend([*spanned, *numbers])
            run = run._replace(end=mark.end())
            continue
        if run:
            yield run
        run = _Marks(mark.start(), mark.end(), numbers)
    if run:
        yield run


def _numbers(listed: str, most: int) -> list[int]:
    """None, unless each can be that of a passage."""
    ends = [list(map(int, re.findall(r"\d+", item))) for item in _ITEMS.findall(listed)]
    if not all(1 <= item[0] <= item[-1] <= most for item in ends):
        return []
    return [number for item in ends for number in range(item[0], item[-1] + 1)]


def _with_label(answer: str, run: _Marks) -> _Marks:
    """Unless that is part of a sentence, as in "There are two sources: [1] and [2]"."""
    if not (label := _LABEL.search(answer, max(0, run.start - _NEAR), run.start)):
        return run
    whole, start = run._replace(start=label.start(), is_labelled=True), label.start()
    if answer.endswith(("(", "（"), 0, start):
        return whole
    if _opens_a_line(answer, whole) or _follows_a_stop(answer, start):  # it is a sentence of its own
        return whole._replace(end=run.end + answer.startswith(".", run.end))
    return run


def _with_parentheses(answer: str, run: _Marks) -> _Marks:
    are_around = answer[run.start - 1 : run.start] + answer[run.end : run.end + 1] in ("()", "（）")
    return run._replace(start=run.start - are_around, end=run.end + are_around)


def _follows_a_stop(text: str, place: int) -> bool:
    return bool(_STOP_BEHIND.search(text, max(0, place - _NEAR), place))


def _opens_a_line(answer: str, run: _Marks) -> bool:
    return not answer[answer.rfind("\n", 0, run.start) + 1 : run.start].strip()


def _cut(answer: str, run: _Marks) -> Span:
    """What goes with the marks, so that the rest reads as if they had never been there."""
    start, end = run.start, run.end
    if _opens_a_line(answer, run):
        return start, len(answer) - len(answer[end:].lstrip(_SPACES))
    if answer[end : end + 1].isalnum():  # the space before the marks is all that parts two words
        return start, end
    return len(answer[:start].rstrip(_SPACES)), end
