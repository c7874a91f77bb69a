"""Asking a hosted model for the class of each text, within a budget, and noticing when it has changed."""

import random
from abc import abstractmethod
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import ClassVar

import numpy as np

from tokenproof._base.errors import flag, listing, warn
from tokenproof._base.progress import Advance, unheard
from tokenproof._data.examples import Example
from tokenproof._models.hosted.completion import Completion
from tokenproof._models.hosted.ledger import Ledger, Question
from tokenproof._models.objects.caller import Caller
from tokenproof._models.objects.labels import Voter
from tokenproof._models.objects.probabilities import Reply
from tokenproof._models.talk import conversation
from tokenproof._models.unscaled import NO_ANSWER

WITNESSES = 8
_CONFIRMATIONS, _CONFIRMATIONS_IF_NOISY = 3, 7
_SHOWN = 3
_SPARE_TOKENS = 3  # for markup before a label, and for what shows that it has ended


@dataclass
class Prompting:
    """The questions that one prompt makes of texts, and a tally of the replies that were no class."""

    ledger: Ledger
    prompt: str
    classes: Sequence[str]
    words: Sequence[str]
    replies: int = 0
    unanswered: Counter[str] = field(default_factory=Counter)

    def completions(self, rows: Sequence[Example], *, fresh: bool = False) -> list[Completion]:
        most_tokens = _SPARE_TOKENS + max(len(word.encode()) for word in self.words) // 2
        questions = [Question(conversation(self.prompt, row), most_tokens, self.words) for row in rows]
        completions = self.ledger.replies(questions, fresh=fresh)
        self.replies += len(completions)
        self.unanswered.update(_described(one) for one in completions if one.answer(self.words) is None)
        return completions

    def rewind(self) -> None:
        """The same replies will be given again, from the store."""
        self.replies = 0
        self.unanswered.clear()
        self.ledger.turns.clear()

    def what_was_no_class(self) -> str:
        usual = ", ".join(f"{what} ({count:,})" for what, count in self.unanswered.most_common(_SHOWN))
        count, words = self.unanswered.total(), listing(self.words)
        said = f"{count:,} of {self.replies:,} replies were none of {words}. The commonest: {usual}."
        if count < self.replies:
            return said
        return (
            f"{said} Ask in {flag.prompt} for a label and nothing else, or pass the words that the model "
            f"writes as {flag.label_words}."
        )


def _described(reply: Completion) -> str:
    said = listing([reply.text + "…" * reply.is_cut]) if reply.text else ""
    if reply.is_refusal:
        return f"a refusal {said}".strip()
    return said or ("a reply that was cut before any word" if reply.is_cut else "an empty reply")


@dataclass(kw_only=True)
class Hosted(Caller):
    """Its own store holds settled answers, in memory. What was paid for is in the ledger."""

    prompting: Prompting
    is_unchecked: bool = False
    """Whether the one check that the model is still the same is yet to come."""
    _sampled: list[Example] = field(default_factory=list)

    is_billed = True
    spare_calls: ClassVar[int] = WITNESSES

    def __post_init__(self) -> None:
        self.prompting.ledger.count = self.count
        self.set_aside = min(self.spare_calls, self.most_calls // 10)

    @abstractmethod
    def read(self, completion: Completion) -> Reply: ...

    def differ(self, now: np.ndarray, earlier: np.ndarray) -> np.ndarray:
        """For each row of two tables."""
        return np.asarray((now != earlier).any(-1))

    def follow_up(
        self,
        rows: Sequence[Example],
        answers: Sequence[int],
        request: str,
        most_tokens: int,
        advance: Advance,
    ) -> list[str | None]:
        prompt, words = self.prompting.prompt, self.prompting.words
        questions = {}
        for n, (row, answer) in enumerate(zip(rows, answers, strict=True)):
            if answer < len(words):
                turns = [
                    {"role": "assistant", "content": words[answer]},
                    {"role": "user", "content": request},
                ]
                questions[n] = Question([*conversation(prompt, row), *turns], most_tokens)
        self.count(len(questions))
        replies = self.prompting.ledger.replies(list(questions.values()), advance)
        said = {n: "" if one.is_refusal else one.text for n, one in zip(questions, replies, strict=True)}
        return [said.get(n) for n in range(len(rows))]

    def table(self, rows: Sequence[Example], advance: Advance = unheard) -> np.ndarray:
        self._sampled += rows[:: max(1, len(rows) // WITNESSES)]
        return super().table(rows, advance)

    def has_changed(self) -> bool:
        """Whether a few texts, asked about anew, keep getting other answers than before."""
        self.is_unchecked = False
        rows = list({row.content: row for row in self._sampled}.values())
        rows = random.Random(0).sample(rows, min(WITNESSES, len(rows)))
        self.set_aside -= min(self.set_aside, len(rows))
        for _ in range(_CONFIRMATIONS_IF_NOISY if self.noise else _CONFIRMATIONS):
            if not (rows := rows[: self.most_calls - self.calls]):
                return False
            self.count(len(rows))
            now = self._as_table(rows, list(map(self.read, self.prompting.completions(rows, fresh=True))))
            differs = self.differ(now, self.table(rows))
            rows = [row for row, one in zip(rows, differs, strict=True) if one]
        return bool(rows)

    def require_steady(self) -> None:
        if self.is_unchecked and self.has_changed():
            warn(f"{self.name} no longer answers as it did earlier in this run. An effect may be that.")

    def remarks(self) -> Iterator[str]:
        if self.prompting.unanswered:
            yield (
                f"{self.prompting.what_was_no_class()} Each counts as “{NO_ANSWER}”, which is a changed "
                "answer after an edit, and has no log-odds."
            )

    def counts(self) -> dict[str, int]:
        return super().counts() | {"unanswered_calls": self.prompting.unanswered.total()}

    def _replies(self, batch: Sequence[Example]) -> list[Reply]:
        return list(map(self.read, self.prompting.completions(batch)))

    @property
    def _at_a_time(self) -> int:
        return self.prompting.ledger.concurrency

    def _how_to_resume(self) -> str:
        return f"Run again with a higher {flag.max_calls}: no reply is paid for twice."


@dataclass(kw_only=True)
class HostedLabels(Voter, Hosted):
    """With no log-probabilities."""

    def read(self, completion: Completion) -> Reply:
        answer = completion.answer(self.prompting.words)
        return ["" if answer is None else self.prompting.classes[answer]]

    def require_steady(self) -> None:
        Hosted.require_steady(self)
