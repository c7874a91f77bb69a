"""A question, its context and its answer as the tokens that a language model reads."""

import re
from bisect import bisect_right
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from tokenproof._base.errors import InputError, flag
from tokenproof._data.examples import Asked, Example, asked_of
from tokenproof._models.networks import templates
from tokenproof._models.networks.templates import Token

# The context comes first, so that only the question and the answer have to be read again to find sources.
_FOR_ONE_TEXT = "Context:\n{context}\n\nQuestion:\n{question}"
_FOR_PASSAGES = f"Answer from the passages, and cite each that you use by its number.\n\n{_FOR_ONE_TEXT}"
_WITHOUT_TURNS = "\n\nAnswer:"
_PLACES = re.compile(r"\{(context|question|text|pair)\}")
_AS_SEGMENTS = {"context": "{text}", "question": "{pair}"}


def require_wording(wording: str | None) -> None:
    if wording is not None and sorted(_PLACES.findall(wording)) != ["context", "question"]:
        raise InputError(
            f"With {flag(task='answer')}, {flag.prompt} must hold {{context}} once and {{question}} once, "
            "and neither {text} nor {pair}."
        )


@dataclass(frozen=True)
class AnswerPrompt:
    tokenizer: Any
    wording: str | None
    """The user's own, with places for the context and the question."""
    parses_special_tokens: bool

    def asking(self, example: Example) -> list[Token]:
        """All that comes before the answer. Only a passage's tokens have a segment."""
        asked = asked_of(example)
        context, starts = _laid_out(asked)
        numbers, places = list(starts), list(starts.values())
        filled = Example(example.row, context, asked.question)

        def in_its_passage(token: Token) -> Token:
            if token.segment == 0 and (n := bisect_right(places, token.span[1] - 1) - 1) >= 0:
                start, end = (edge - places[n] for edge in token.span)
                if start < (length := len(asked.passages[numbers[n]])):
                    return Token(token.id, numbers[n], (max(start, 0), min(end, length)))
            return Token(token.id, None, (0, 0))

        tokens = templates.tokens_of(self.tokenizer, self._template(asked), filled, self._markers)
        return list(map(in_its_passage, tokens))

    def answering(self, asked: Asked, after: Token) -> tuple[list[int], list[range]]:
        """The tokens of the answer without its citation marks, and which of them each statement has."""
        last, ending = asked.statements[-1], self.tokenizer.decode([after.id])[-1:]
        answer = (last.before + last.text).lstrip()
        # A word is tokenized where it will stand: after a space, unless it begins a line or a turn.
        lead = "\n" if ending == "\n" else "" if self.tokenizer.chat_template or ending.isspace() else " "
        output = self.tokenizer(
            lead + answer,
            add_special_tokens=False,
            split_special_tokens=not self.parses_special_tokens,
            return_offsets_mapping=True,
            verbose=False,
        )
        tokens = zip(output["input_ids"], output["offset_mapping"], strict=True)
        said = [(token, span) for token, span in tokens if lead != "\n" or span[1] > len(lead)]
        shift, places = len(lead + answer) - len(last.before + last.text), list[range]()
        for statement in asked.statements:
            start = len(statement.before) + shift
            own = [n for n, (_, (a, b)) in enumerate(said) if a < start + len(statement.text) and start < b]
            if not own:
                raise InputError(
                    f"The tokenizer drops all of the statement {statement.text!a}. Take it out of its answer."
                )
            # The space before it is its own, whether or not the tokenizer joins that to its first word.
            places.append(range(min(own[0], places[-1].stop if places else 0), own[-1] + 1))
        return [token for token, _ in said], places

    def _template(self, asked: Asked) -> str:
        usual = _FOR_PASSAGES if asked.is_list else _FOR_ONE_TEXT
        wording = self.wording or usual + _WITHOUT_TURNS * (not self.tokenizer.chat_template)
        return _PLACES.sub(lambda place: _AS_SEGMENTS[place[1]], wording)

    @cached_property
    def _markers(self) -> re.Pattern[str] | None:
        return None if self.parses_special_tokens else templates.typed_markers(self.tokenizer)


def _laid_out(asked: Asked) -> tuple[str, dict[int, int]]:
    """The context, and where in it each passage starts. An empty one goes with its number."""
    context, starts = "", {}
    for number, passage in enumerate(asked.passages):
        if passage.strip():
            context += "\n\n" * bool(context) + f"[{number + 1}] " * asked.is_list
            starts[number] = len(context)
            context += passage
    return context, starts
