"""Answers from a context. Each sentence of one is a target: its log-odds, given all that comes before it."""

import sys
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from transformers import AutoModelForCausalLM

from tokenproof._base.errors import InputError, flag, warn
from tokenproof._base.progress import Advance, note, part_of, unheard
from tokenproof._data.examples import Example, and_others, asked_of
from tokenproof._models.encoded import Encoded
from tokenproof._models.given import Given
from tokenproof._models.head import Regression, sigmoid
from tokenproof._models.networks.causal import LanguageModel, log_odds_by_token
from tokenproof._models.networks.classifier import Classifier, reading_length
from tokenproof._models.networks.likelihood import log_odds_of_all, log_odds_of_each
from tokenproof._models.networks.network import READ_AT
from tokenproof._models.networks.prefixes import logits_at
from tokenproof._models.networks.prompted import is_language_model
from tokenproof._models.networks.sources import classifier_of, live_name, network_and_tokenizer, placed
from tokenproof._store import Store, digest_of
from tokenproof._tasks.answer_prompt import AnswerPrompt, require_wording
from tokenproof._tasks.own_answers import Request, own_answers

_MOST_WRITTEN, _LEAST_ROOM = 256, 16  # tokens of an answer
_MOST_REMEMBERED = 100_000  # edited contexts


def open_answerer(given: Given) -> "Answerer":
    settings, task = given.settings, flag(task="answer")
    if settings.endpoint:
        raise InputError(
            f"{task} needs the probability of an answer that is already written, and the chat protocol gives "
            f"only those of what the server writes itself. Drop {flag.endpoint}, and name a local model."
        )
    if settings.classes or settings.label_words:
        raise InputError(f"An answer has no classes. Drop {flag.classes} and {flag.label_words}, or {task}.")
    require_wording(settings.prompt)
    if not is_language_model(given.source):
        raise InputError(f"{task} needs a causal language model from transformers. Name one, or pass it.")
    name, model, tokenizer = network_and_tokenizer(given, AutoModelForCausalLM)
    view = Saying(model, Likelihood(("statement",)))
    classifier = classifier_of(name or live_name(view), placed(view, settings), tokenizer, settings)
    # No map of attention is held, so the model's own limit is the only one.
    longest = reading_length(classifier.network, tokenizer, settings.max_length or sys.maxsize)
    held = {one.name: getattr(classifier, one.name) for one in fields(classifier)}
    answerer = replace(
        Answerer(**held), max_length=longest, wording=settings.prompt, store=given.memory or Store()
    )
    answerer.warn_of_typed_markers([Example(0, "\n".join(row.content)) for row in given.rows], "the data")
    return answerer


class Likelihood(Regression):
    """Its one output is a statement's log-odds. No other answer takes its place, so that is a quantity."""

    def probabilities(self, logits: np.ndarray) -> Any:
        return sigmoid(logits)


class Saying(LanguageModel):
    def logits(self, inputs: dict[str, Any]) -> Tensor:
        """The log-odds of the tokens that follow the marked ones.

        A row that marks none, as when the network is only being observed, is read at its last.
        """
        if READ_AT not in inputs:
            return super().logits(inputs).log_softmax(-1)[:, :1]
        ids, marked = inputs["input_ids"], inputs[READ_AT].bool()
        logits, counts = logits_at(self.inner, ids, inputs["attention_mask"], marked), marked.sum(-1).tolist()
        each = log_odds_of_each(logits, ids.roll(-1, 1)[marked].to(logits.device))
        return torch.stack(list(map(log_odds_of_all, each.split(counts))))[:, None]


class Reading(NamedTuple):
    """A row's tokens, with all of its answer."""

    row: Encoded
    statements: list[range]
    """The tokens of each."""


@dataclass(frozen=True)
class Answerer(Classifier):
    wording: str | None = None
    store: Store[str] = field(default_factory=Store, compare=False)
    """The answers that it has written."""
    _known: dict[str, list[float]] = field(default_factory=dict, init=False, compare=False)
    """The log-odds of every statement of an answer, for each context that has been read."""

    task, noun = "answer", "statements"
    limits = ()

    @property
    def by_tokens(self) -> Any:
        """An edit is made in the text, so that anyone can repeat it."""
        return None

    def reading(self) -> dict[str, Any]:
        return super().reading() | {"task": self.task, "prompt": self.wording}

    def targets(self, rows: Sequence[Example], source: str) -> list[Example]:
        """A row that is too long is refused before the model reads any, since a cut could hide a source."""
        for row in rows:
            if statements := row.as_statements():
                self.read(statements[0])
        unanswered = [row for row in rows if asked_of(row).answer is None]
        answered = dict(zip((row.row for row in unanswered), self._answered(unanswered), strict=True))
        by_row = {row.row: answered.get(row.row, row).as_statements() for row in rows}
        if mute := [row for row, statements in by_row.items() if not statements]:
            warn(
                f"Row {mute[0] + 1} of {source} has no statement in its answer{and_others(mute)} is left out."
            )
        if len(unanswered) < len(rows):
            note(
                f"The answers in {source} are scored as given. If another model wrote them, the result tells "
                f"what {self.name} would need in order to say the same."
            )
        return [statement for statements in by_row.values() for statement in statements]

    def _answered(self, rows: Sequence[Example]) -> list[Example]:
        if not rows:
            return []
        prompts = [[token.id for token in self._prompt.asking(row)] for row in rows]
        for row, prompt in zip(rows, prompts, strict=True):
            self._require_room(row, len(prompt) + 2 * _LEAST_ROOM)
        # An answer may take a few more tokens when it is read again than when it was written.
        requests = [
            Request(one, min(_MOST_WRITTEN, self.max_length - len(one) - _LEAST_ROOM)) for one in prompts
        ]
        return [
            replace(row, asked=replace(asked_of(row), answer=answer, is_own=True))
            for row, answer in zip(rows, own_answers(self, requests, self.store), strict=True)
        ]

    def encode(self, examples: Sequence[Example]) -> list[Encoded]:
        """Each up to the end of its statement, with a mark on every token that leads to one of its own."""
        encoded = []
        for example in examples:
            row, statements = self.read(example)
            own = statements[asked_of(example).number or 0]
            inputs = {"input_ids": row.ids[: own.stop], READ_AT: [int(n + 1 in own) for n in range(own.stop)]}
            encoded.append(Encoded(example, inputs, row.spans[: own.stop], row.segments[: own.stop], False))
        return encoded

    def read(self, example: Example) -> Reading:
        asking = self._prompt.asking(example)
        answer, statements = self._prompt.answering(asked_of(example), after=asking[-1])
        self._require_room(example, len(asking) + len(answer))
        ids, segments, spans = map(list, zip(*asking, *((i, None, (0, 0)) for i in answer), strict=True))
        return Reading(
            Encoded(example, {"input_ids": ids}, spans, segments, truncated=False),
            [range(len(asking) + own.start, len(asking) + own.stop) for own in statements],
        )

    def logits(self, examples: Sequence[Example], advance: Advance = unheard) -> np.ndarray:
        """One pass gives every statement of an answer, and starts where the context was first edited."""
        if len(self._known) > _MOST_REMEMBERED:
            self._known.clear()
        keys = list(map(_key, examples))
        unknown = {
            key: example for key, example in zip(keys, examples, strict=True) if key not in self._known
        }
        by_row: dict[str, list[Example]] = defaultdict(list)
        for example in unknown.values():
            by_row[_key(_unedited(example))].append(example)
        for edits in by_row.values():
            self._learn(edits, part_of(advance, len(edits) / len(unknown)))
        if not unknown:
            advance(1)
        found = [self._known[key][asked_of(one).number or 0] for key, one in zip(keys, examples, strict=True)]
        return np.array(found, dtype=float).reshape(-1, 1)

    def _learn(self, edits: Sequence[Example], advance: Advance) -> None:
        network = self.network.sharing(self.read(_unedited(edits[0])).row.ids)
        readings = list(map(self.read, edits))
        sequences = [reading.row.ids for reading in readings]
        wanted = [range(own[0].start, own[-1].stop) for _, own in readings]
        found = log_odds_by_token(network, sequences, wanted, self.batch_size, advance)
        for edit, (_, statements), places, each in zip(edits, readings, wanted, found, strict=True):
            parts = (each[own.start - places.start : own.stop - places.start] for own in statements)
            self._known[_key(edit)] = [log_odds_of_all(part).item() for part in parts]

    def _require_room(self, example: Example, tokens: int) -> None:
        if tokens > self.max_length:
            can_read = tokens <= reading_length(self.network, self.tokenizer, sys.maxsize)
            other_fix = (
                f"pass {flag(max_length=tokens)} or more" if can_read else "use a model that reads more"
            )
            raise InputError(
                f"Row {example.row + 1} takes {tokens:,} tokens with its answer, and the limit is "
                f"{self.max_length:,}. A cut could hide a source. Shorten its context, or {other_fix}."
            )

    @cached_property
    def _prompt(self) -> AnswerPrompt:
        return AnswerPrompt(self.tokenizer, self.wording, self.parses_special_tokens)


def _unedited(example: Example) -> Example:
    return example.with_segments(asked_of(example).unedited or example.segments)


def _key(example: Example) -> str:
    """The same for every statement of an answer."""
    return digest_of(replace(asked_of(example), number=-1).content)
