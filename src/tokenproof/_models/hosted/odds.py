"""A hosted model that gives log-probabilities: the odds between its labels, and the noise in those."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import cycle, islice
from typing import Any

import numpy as np

from tokenproof._data.examples import Example
from tokenproof._models.head import OneOfMany, softmax
from tokenproof._models.hosted.asking import WITNESSES, Hosted
from tokenproof._models.hosted.completion import Completion
from tokenproof._models.objects.caller import UnusableError
from tokenproof._models.objects.probabilities import Reply, Scale
from tokenproof._models.unscaled import NO_ANSWER
from tokenproof._store import AgainError

_UNDER_A_TIE = 0.9999  # so that a bound never wins against a label that is listed
_FEWEST_TRIALS, _MOST_TRIALS = 8, 32
_DEVIATIONS = 4  # three would do, if their size were known and not estimated
_MOST_JITTER = 1.0  # the highest bar that an audit sets for an effect, which noise must not raise
_MOST_REPEATS = 16
_NOTICEABLE_JITTER = 0.02
_NOTICEABLE_BOUND = 0.2  # of the other labels' probability
_DRIFT = 0.1  # of log-odds: a server rounds otherwise when its batches or its cache differ

_UNANSWERED, _UNKNOWN = -2, -1  # the last columns of a reply: see `odds_in`


class LabelOdds(OneOfMany):
    """After the labels' logits comes a flag, which is 1 if the reply was none of them."""

    @property
    def width(self) -> int:
        return len(self.labels) + 1

    def _likeliest(self, logits: np.ndarray) -> np.ndarray:
        return np.where(self.is_unanswered(logits), len(self.labels), logits[..., :-1].argmax(-1))

    def is_unanswered(self, logits: np.ndarray) -> np.ndarray:
        return logits[..., -1] > 0

    def beside(self, logits: np.ndarray, earlier: np.ndarray) -> np.ndarray:
        odds = np.where(self.is_unanswered(logits)[..., None], earlier, logits)[..., :-1]
        return np.concatenate([odds, logits[..., -1:]], -1)

    def probabilities(self, logits: np.ndarray) -> np.ndarray:
        return softmax(logits[..., :-1])

    def answer_probability(self, logits: np.ndarray) -> float | None:
        return None if self.is_unanswered(logits) else super().answer_probability(logits)

    def log_odds(self, logits: Any, classes: Any) -> Any:
        """0 for no answer, which has no odds, so that no word is said to have caused it."""
        return super().log_odds(logits[..., :-1], classes[..., :-1]) * (classes[..., -1] == 0)

    def directions(self) -> dict[str, np.ndarray]:
        return dict(zip(self.labels, np.eye(self.width, dtype=np.float32), strict=False))

    def class_name(self, index: int, weight: float) -> str:
        return super().class_name(index, weight) if index < len(self.labels) else NO_ANSWER

    def describe_label(self, label: np.ndarray) -> str:
        return self.class_name(int(label), 1)

    def _reordered(self, answers: np.ndarray, theirs: list[str], ours: list[str]) -> np.ndarray:
        return super()._reordered(answers, [*theirs, NO_ANSWER], [*ours, NO_ANSWER])


class OddsScale(Scale):
    def table(self, replies: Sequence[Reply], texts: Sequence[str]) -> np.ndarray:
        return np.array(replies, dtype=float).reshape(-1, self.head.width + 1)

    def logits(self, table: np.ndarray) -> np.ndarray:
        return table[:, :_UNKNOWN]

    def blur(self, table: np.ndarray) -> np.ndarray:
        with np.errstate(divide="ignore"):
            return np.where(table[:, _UNANSWERED] > 0, np.inf, -np.log1p(-table[:, _UNKNOWN]))


def odds_in(completion: Completion, words: Sequence[str]) -> Reply | None:
    """The head's logits, and the share of the other labels' probability that is only a bound.

    None if it names a label, and gives no probability for that.
    """
    if completion.answer(words) is None:
        return [*np.zeros(len(words)).tolist(), 1.0, 0.0]
    if (listed := completion.chances(words)) is None:
        return None
    chances = np.array(listed)
    is_bound = chances == 0
    chances[is_bound] = _UNDER_A_TIE * completion.bound
    others = np.arange(len(words)) != chances.argmax()
    unknown = chances[others & is_bound].sum() / chances[others].sum()
    return [*np.log(chances / chances.sum()).tolist(), 0.0, float(unknown)]


def rests_on_a_bound(reply: Reply) -> bool:
    """Among many classes a few are seldom listed, and beside a likelier one their bounds change little."""
    return bool(reply[_UNKNOWN] > _NOTICEABLE_BOUND)


@dataclass(kw_only=True)
class HostedOdds(Hosted):
    """Where its noise could pass for an effect, each text's replies are averaged over enough calls."""

    _bounded: int = 0
    _second_chances: int = WITNESSES
    """For replies that are no class. One that proves an accident earns as many again."""

    spare_calls = 2 * WITNESSES

    def read(self, completion: Completion) -> Reply:
        if (reply := odds_in(completion, self.prompting.words)) is None:
            self.prompting.ledger.hand_over()
            raise AgainError(
                f"{self.name} gave log-probabilities at first, and not for a later text. Run again: its "
                "labels alone will be used, and no reply is paid for twice."
            )
        self._bounded += rests_on_a_bound(reply)
        return reply

    def begin(self, scale: Scale, rows: Sequence[Example], replies: list[Reply]) -> None:
        self.scale, first = scale, self.first_among(rows)
        jitter = _DEVIATIONS * self._deviation(first, replies)
        self.repeats = max(1, math.ceil((jitter / _MOST_JITTER) ** 2))
        if self.repeats > _MOST_REPEATS:
            raise UnusableError(
                f"The log-odds that {self.name} gives one text differ by {jitter / _DEVIATIONS:.2g} between "
                "calls, so no edit's effect can be told from its noise. See that one model serves that name."
            )
        scale.head = replace(scale.head, jitter=jitter / math.sqrt(self.repeats))
        super().begin(scale, rows, self._averaged(first, replies))

    def send(self, rows: Sequence[Example]) -> list[Reply]:
        return self._averaged(rows, self._confirmed(rows, super().send(rows)))

    def differ(self, now: np.ndarray, earlier: np.ndarray) -> np.ndarray:
        slack = _DRIFT + self.scale.head.jitter * math.sqrt(self.repeats)
        has_moved = np.abs(self._change(now, earlier)) > slack
        return np.asarray(has_moved | (now[:, _UNANSWERED] != earlier[:, _UNANSWERED]))

    def is_bound(self, row: Example) -> bool:
        return rests_on_a_bound(self.table([row])[0].tolist())

    def remarks(self) -> Iterator[str]:
        yield from super().remarks()
        if self._bounded:
            yield (
                f"In {self._bounded:,} of {self.prompting.replies:,} replies a label was not among the "
                "tokens that the server lists. Its upper bound was used, so those answers are at least as "
                "sure as stated."
            )
        if (jitter := self.scale.head.jitter) >= _NOTICEABLE_JITTER:
            averaged = f", after averaging {self.repeats} calls for each text" if self.repeats > 1 else ""
            yield f"Log-odds vary between calls. An effect under {jitter:.2g} may be noise{averaged}."

    def _deviation(self, rows: Sequence[Example], replies: list[Reply]) -> float:
        """Of the gap between two calls' log-odds for one text, which is what an idle word's effect is."""
        count = min(max(_FEWEST_TRIALS, 2 * len(rows)), _MOST_TRIALS, self.most_calls // 10)
        trials = list(islice(cycle(range(len(rows))), count))
        again = self._as_table(rows, super().send([rows[n] for n in trials]))
        earlier = self._as_table(rows, replies)[trials]
        changes = self._change(again, earlier)[(again[:, _UNANSWERED] == 0) & (earlier[:, _UNANSWERED] == 0)]
        return float(np.sqrt(np.mean(changes**2))) if len(changes) else 0.0

    def _change(self, now: np.ndarray, earlier: np.ndarray) -> np.ndarray:
        head, (after, before) = self.scale.head, map(self.scale.logits, (now, earlier))
        classes = head.answer_classes(before)
        return head.log_odds(after, classes) - head.log_odds(before, classes)

    def _confirmed(self, rows: Sequence[Example], replies: list[Reply]) -> list[Reply]:
        """A reply that is no class may be an accident, which would pass for the effect of an edit."""
        doubted = [n for n, reply in enumerate(replies) if reply[_UNANSWERED]]
        while asked := doubted[: min(self._second_chances, self.most_calls - self.calls)]:
            for n, reply in zip(asked, super().send([rows[n] for n in asked]), strict=True):
                replies[n] = reply
                self._second_chances += -1 if reply[_UNANSWERED] else WITNESSES
            doubted = doubted[len(asked) :]
        return replies

    def _averaged(self, rows: Sequence[Example], replies: list[Reply]) -> list[Reply]:
        """Over the replies that are a class, if any is."""
        if self.repeats == 1:
            return replies
        further = super().send(list(rows) * (int(self.repeats) - 1))
        calls = np.array([*replies, *further]).reshape(int(self.repeats), len(rows), -1)
        unanswered = calls[..., [_UNANSWERED]]
        return calls.mean(0, where=unanswered == unanswered.min(0)).tolist()
