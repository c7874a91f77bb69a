"""Finding, from its answers alone, that a function reads only the start or the end of a long text.

A word that changes nothing may be idle and not unread. So a part counts as unread only if words that do move
the answer elsewhere cannot move it there.
"""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from tokenproof._base.errors import InputError
from tokenproof._base.progress import unheard
from tokenproof._data.examples import Example
from tokenproof._data.words import Span, word_spans
from tokenproof._models.objects.black_box import Logits
from tokenproof._models.objects.witnesses import words_alone

_NOISE = 1e-4  # in logits, as between batches in fp32
_FILLER = "the"


@dataclass(frozen=True)
class Cut:
    logits: Logits
    keeps_end: bool
    movers: Sequence[str] = ()
    """Two words to which it gives unlike answers."""

    @classmethod
    def of(cls, logits: Logits, rows: Sequence[Example], *, is_likely: bool) -> "Cut | None":
        """None if it reads these rows whole, the longest of which must be among them."""
        longest = sorted(rows, key=_size)[-3:]
        try:
            for cut in (cls(logits, keeps_end=False), cls(logits, keeps_end=True)):
                if (is_likely or any(map(cut._ignores_last_word, longest))) and cut._is_deaf(
                    longest[-1], rows
                ):
                    return replace(cut, movers=cut._movers(rows))
        except InputError:  # it may refuse a text that is longer than any of the user's
            return None
        return None

    def read(self, row: Example) -> list[Span] | None:
        """The stretch of each text that it reads. None if that is all."""
        spans, kept = [], row
        for segment, text in enumerate(row.segments):
            spans.append(self._read(kept, segment))
            kept = _with(kept, segment, text[slice(*spans[-1])])
        return None if kept.segments == row.segments else spans

    def _read(self, row: Example, segment: int) -> Span:
        text = row.segments[segment]
        whole, parts = (0, len(text)), self._parts(text)

        def is_unmoved(texts: list[str]) -> bool:
            return _are_alike(self.logits([row, *(_with(row, segment, one) for one in texts)], unheard))

        def fills_it(span: Span) -> bool:
            part = text[slice(*span)]
            return is_unmoved([part]) and is_unmoved([self._joined(part, word) for word in self.movers])

        # An answer that no word moves, wherever it stands, shows nothing.
        if (
            not parts
            or not fills_it(parts[-1])
            or is_unmoved([self._joined(word, text) for word in self.movers])
        ):
            return whole
        return parts[bisect_left(parts, True, key=fills_it)]

    def _parts(self, text: str) -> list[Span]:
        """Those that it might read, from one word up to all but a character."""
        if not (words := word_spans(text)):
            return []
        if self.keeps_end:
            starts = {words[0][0] + 1, *(start for start, _ in words[1:])}
            return [(start, len(text)) for start in sorted(starts, reverse=True)]
        return [(0, end) for end in sorted({words[-1][1] - 1, *(end for _, end in words[:-1])})]

    def _joined(self, nearer: str, farther: str) -> str:
        return f"{farther} {nearer}" if self.keeps_end else f"{nearer} {farther}"

    def _ignores_last_word(self, row: Example) -> bool:
        segment = _longer_segment(row)
        text = row.segments[segment]
        words = [(start, end) for start, end in word_spans(text) if text[start].isalnum()]
        if len(words) < 2:
            return False
        rest = text[words[1][0] :] if self.keeps_end else text[: words[-2][1]]
        return _are_alike(self.logits([row, _with(row, segment, rest)], unheard))

    def _is_deaf(self, longest: Example, rows: Sequence[Example]) -> bool:
        """Whether unlike texts get one answer behind as many tokens as the longest could have."""
        segment = _longer_segment(longest)
        texts = [longest.segments[segment], *(row.segments[_longer_segment(row)] for row in rows), _FILLER]
        logits = self.logits([_with(longest, segment, text) for text in texts], unheard)
        if _are_alike(logits):
            return False
        unlike = texts[0], texts[int(np.abs(logits - logits[0]).max(-1).argmax())]
        filler = " ".join([_FILLER] * (1 + _size(longest) // 2))
        behind = [_with(longest, segment, self._joined(filler, text)) for text in unlike]
        # So much filler may drown them wherever they stand, as under TF-IDF with clipped probabilities.
        ahead = [_with(longest, segment, self._joined(text, filler)) for text in unlike]
        return _are_alike(self.logits(behind, unheard)) and not _are_alike(self.logits(ahead, unheard))

    def _movers(self, rows: Sequence[Example]) -> list[str]:
        alone = words_alone(rows, first=_FILLER)
        logits = self.logits(alone, unheard)
        column = logits[:, np.ptp(logits, axis=0).argmax()]
        return [alone[int(column.argmin())].text, alone[int(column.argmax())].text]


def _are_alike(logits: np.ndarray) -> bool:
    return bool(np.abs(logits - logits[0]).max() <= _NOISE)


def _size(row: Example) -> int:
    return max(len(text.encode()) for text in row.segments)


def _with(row: Example, segment: int, text: str) -> Example:
    return replace(row, pair=text) if segment else replace(row, text=text)


def _longer_segment(row: Example) -> int:
    return int(len(row.pair or "") > len(row.text))
