"""A text inside a prompt or a chat template. The template's tokens are special, and get no score."""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

from tokenproof._base.errors import InputError, first_line, flag
from tokenproof._data.examples import Example
from tokenproof._data.words import Span
from tokenproof._models.talk import conversation

_STAND_INS = ("\ue000", "\ue001")  # of private use, so that no template holds them


class Token(NamedTuple):
    id: int
    segment: int | None
    span: Span


class _Place(NamedTuple):
    """Where a segment stands in the whole, less the white space at its ends, which templates may trim."""

    segment: int
    start: int
    end: int
    shift: int
    """From an offset in the whole to one in the segment."""


def typed_markers(tokenizer: Any) -> re.Pattern[str]:
    """Finds the tokenizer's special tokens in a text."""
    markers = [token.content for token in tokenizer.added_tokens_decoder.values() if token.special]
    return re.compile("|".join(map(re.escape, markers)) or "(?!)")


def rendered(tokenizer: Any, prompt: str | None, example: Example, segments: Sequence[str]) -> str:
    """What the model is given, with `segments` for the example's own."""
    messages = conversation(prompt, example, segments)
    if prompt is not None and example.chat is None and not tokenizer.chat_template:
        return messages[0]["content"]
    try:
        if prompt is None:
            return tokenizer.apply_chat_template(messages, tokenize=False)
        return up_to_the_answer(tokenizer, messages)
    except Exception as error:  # a template raises whatever it likes
        raise InputError(
            f"The tokenizer cannot lay out the chat in row {example.row + 1}: {first_line(error)}. "
            "Use one with a chat template that takes these roles."
        ) from error


def up_to_the_answer(tokenizer: Any, messages: Sequence[Any]) -> str:
    """The answer stands after the thinking, and some templates begin that whatever they are told."""
    asked = tokenizer.apply_chat_template(
        messages, tokenize=False, add_generation_prompt=True, enable_thinking=False
    )
    return f"{asked.rstrip()}\n\n</think>\n\n" if asked.rstrip().endswith("<think>") else asked


def tokens_of(
    tokenizer: Any, prompt: str | None, example: Example, markers: re.Pattern[str] | None
) -> list[Token]:
    """`markers` finds what must stay text in the user's segments."""
    whole = rendered(tokenizer, prompt, example, example.segments)
    places = _places(
        whole, rendered(tokenizer, prompt, example, _STAND_INS[: len(example.segments)]), example
    )
    cuts = [0, len(whole)]
    if markers and any(map(markers.search, example.segments)):
        cuts[1:1] = [edge for place in places for edge in (place.start, place.end)]
    tokens = []
    for number, start in enumerate(cuts[:-1]):  # the template's stretches and the user's, in turn
        output = tokenizer(
            whole[start : cuts[number + 1]],
            add_special_tokens=number == 0 and not tokenizer.chat_template,
            split_special_tokens=number % 2 == 1,
            return_offsets_mapping=True,
            verbose=False,
        )
        spans = ((start + left, start + right) for left, right in output["offset_mapping"])
        tokens += [
            _token(token, span, places) for token, span in zip(output["input_ids"], spans, strict=True)
        ]
    return tokens


def shortened(tokens: list[Token], most: int) -> list[Token]:
    """The longer segment loses its end, and the template stays whole."""
    by_segment = [[i for i, token in enumerate(tokens) if token.segment == segment] for segment in (0, 1)]
    template = len(tokens) - sum(map(len, by_segment))
    if most <= template:
        raise InputError(f"The template alone takes {template} places. Pass a larger {flag.max_length}.")
    dropped = {max(by_segment, key=len).pop() for _ in range(len(tokens) - most)}
    return [token for i, token in enumerate(tokens) if i not in dropped]


def _places(whole: str, outline: str, example: Example) -> list[_Place]:
    *pieces, _ = re.split(f"([{''.join(_STAND_INS)}])", outline)
    places, cursor = [], 0
    for before, stand_in in zip(pieces[::2], pieces[1::2], strict=True):
        segment = _STAND_INS.index(stand_in)
        text = example.segments[segment]
        lead = whole.find(before.strip(), cursor)
        start = whole.find(text.strip(), lead + len(before.strip()))
        if min(lead, start) < 0:
            break
        cursor = start + len(text.strip())
        places.append(_Place(segment, start, cursor, shift=len(text) - len(text.lstrip()) - start))
    if len(places) != len(example.segments):
        raise InputError(
            f"The chat template rewrites, repeats or drops the text of row {example.row + 1}, so scores "
            "cannot be tied to it. Pass the model as a function from texts to probabilities."
        )
    return places


def _token(token: int, span: Span, places: Sequence[_Place]) -> Token:
    for place in places:
        start, end = max(span[0], place.start), min(span[1], place.end)
        if start < end:
            return Token(token, place.segment, (start + place.shift, end + place.shift))
    return Token(token, None, (0, 0))
