"""Keeping a tokenizer from working through the part of a long text that the model will not read."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from tokenproof._data.examples import Example
from tokenproof._models.encoded import Encoded

_CHARACTERS_PER_TOKEN = 8  # about twice the usual
_MARGIN = 256
"""Characters next to a cut, whose tokens the cut may have changed."""


def encode_clipped(
    encode: Callable[[Sequence[Example]], list[Encoded]],
    examples: Sequence[Example],
    max_length: int,
    keeps_end: Callable[[Example], bool],
) -> list[Encoded]:
    """As `encode` would. A text whose tokens come too near its cut is given more room, and read again."""
    encoded: dict[int, Encoded] = {}
    room = _CHARACTERS_PER_TOKEN * max_length + _MARGIN
    while left := [i for i in range(len(examples)) if i not in encoded]:
        clipped = [_clipped(examples[i], room, keeps_end(examples[i])) for i in left]
        for i, row in zip(left, encode(clipped), strict=True):
            if restored := _restored(row, examples[i], keeps_end(examples[i])):
                encoded[i] = restored
        room *= 4
    return [encoded[i] for i in range(len(examples))]


def _clipped(example: Example, room: int, keeps_end: bool) -> Example:
    if all(len(text) <= room for text in example.segments):
        return example
    # Truncation gives an odd token to the longer text of a pair, so that one must stay the longer.
    longest = max(map(len, example.segments))
    rooms = [room // 2 if len(text) < longest else room for text in example.segments]
    texts = [
        text[-most:] if keeps_end else text[:most] for text, most in zip(example.segments, rooms, strict=True)
    ]
    return replace(example, text=texts[0], pair=texts[1] if texts[1:] else None)


def _restored(row: Encoded, whole: Example, keeps_end: bool) -> Encoded | None:
    if row.example is whole:
        return row
    lost = [len(text) - len(part) for text, part in zip(whole.segments, row.example.segments, strict=True)]
    spans = []
    for (start, end), segment in zip(row.spans, row.segments, strict=True):
        is_cut = segment is not None and lost[segment] > 0
        if is_cut and (start if keeps_end else len(row.example.segments[segment or 0]) - end) < _MARGIN:
            return None
        shift = lost[segment or 0] if is_cut and keeps_end else 0
        spans.append((start + shift, end + shift))
    return replace(row, example=whole, spans=spans) if row.truncated else None
