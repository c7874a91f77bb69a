"""How a model that can talk is asked for a class, and about an answer that it gave."""

import re
from collections.abc import Callable, Sequence

from tokenproof._base.errors import InputError, flag
from tokenproof._base.progress import Advance
from tokenproof._data.examples import Example
from tokenproof._models.settings import ReadingSettings

_PLACES = re.compile(r"\{(text|pair)\}")

FollowUp = Callable[[Sequence[Example], Sequence[int], str, int, Advance], Sequence[str | None]]
"""From examples, the class that it gave each, a request, and the most tokens of a reply, to its replies.

Each conversation is the prompt with the example, the class's label word as the model's turn, and then the
request as the user's. A reply that was cut is given as far as it goes, and one that was withheld is empty.
There is None where the model gave no class, and so was not asked.
"""


def label_words_of(settings: ReadingSettings) -> list[str]:
    """The answers to the prompt, once that and they are known to be usable."""
    words = settings.label_words or settings.classes
    if sorted(_PLACES.findall(str(settings.prompt))) not in (["text"], ["pair", "text"]):
        raise InputError(f"{flag.prompt} must hold {{text}} once, and for pairs {{pair}} once.")
    if len(settings.classes) < 2 or len(words) != len(settings.classes):
        raise InputError(
            f"{flag.prompt} needs two {flag.classes} or more, and one of {flag.label_words} for each, if any."
        )
    return words


def conversation(
    prompt: str | None, example: Example, segments: Sequence[str] | None = None
) -> list[dict[str, str]]:
    """The example inside the prompt, as messages. `segments` stand in for its own."""
    parts = example.segments if segments is None else segments
    if prompt is not None:
        has_place = "{pair}" in prompt
        if has_place != (len(parts) == 2) and (has_place or example.chat is None):
            raise InputError(f"{flag.prompt} must hold {{pair}} if the rows are pairs, and only then.")
        parts = [_PLACES.sub(lambda place: parts[place[1] == "pair"], prompt), *parts[1:]]
    return example.chat.messages(parts) if example.chat else [{"role": "user", "content": parts[0]}]
