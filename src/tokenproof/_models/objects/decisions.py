"""An object's decisions are those of its own `predict`."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from tokenproof._base.errors import InputError, flag, listing
from tokenproof._base.progress import Advance, in_batches, unheard
from tokenproof._data.examples import Example
from tokenproof._models.head import SINGLE, Head, OwnAnswers, YesNo, keys_of
from tokenproof._models.objects import forms
from tokenproof._models.objects.caller import Caller, raised
from tokenproof._models.objects.legend import CLEAR_LEAD, Legend, outcomes_of
from tokenproof._models.objects.objects import UsersObject
from tokenproof._models.objects.witnesses import words_alone

_SHARE_FOR_RULES = 0.01  # of --max-calls
_TIE_SHIFT = 2**-10


def gives_likeliest(own: UsersObject, head: Head, rows: Sequence[Example], likeliest: np.ndarray) -> bool:
    """A word that names no class must stand for the same one each time."""
    legend = Legend(head, own.namings(head.labels))

    def means(answer: Any, label: int | list[float]) -> bool:
        if isinstance(answer, list):
            return answer == label
        for column in (legend.named(answer), legend.numbered(answer)):
            if column is not None:
                return _label(head, column) == label
        return own.meanings.setdefault(answer, label) == label

    return all(map(means, _answers_of(own, head, rows), likeliest.tolist()))


def _answers_of(own: UsersObject, head: Head, rows: Sequence[Example]) -> list[Any]:
    """For each text, a word or a number as `predict` gave it, or a flag for each independent label."""
    assert own.predict is not None
    try:
        decisions = forms.decisions_in(own.predict([row.as_given for row in rows]))
    except Exception as error:  # the user's code may raise anything
        raise InputError(raised(own.name, error)) from error
    if not own.has_order and not all(
        isinstance(one, str) for row in decisions for one in np.ravel(row).tolist()
    ):
        raise InputError(
            f"{own.name} numbers its decisions, and ranks its probabilities by name. List the names in "
            "the order of their numbers, in its attribute classes_."
        )
    fitted = getattr(getattr(own.source, "model_head", own.source), "classes_", None)
    read = [_as_answer(decision, head, own.namings(head.labels), fitted) for decision in decisions]
    if len(read) != len(rows) or None in read:
        raise _unreadable(own, head, [decisions[read.index(None)] if None in read else decisions])
    return read


def _as_answer(decision: Any, head: Head, namings: Sequence[Sequence[str]], fitted: Any) -> Any:
    """None if it is in no known form. `fitted` is scikit-learn's `classes_`."""
    chosen = decision if isinstance(decision, list) else [decision]
    is_one = len(chosen) == 1 and np.isscalar(chosen[0])
    if head.kind == SINGLE:
        if len(chosen) == 1:
            return chosen[0] if is_one else None
        is_one_hot = sorted(map(bool, chosen)) == [0] * (len(head.labels) - 1) + [1]
        return head.labels[list(map(bool, chosen)).index(True)] if is_one_hot else None
    is_paired = isinstance(fitted, list) and all(np.size(pair) == 2 for pair in fitted)
    if is_paired and len(chosen) == len(head.labels):  # each label's no and yes
        return [float(value == pair[1]) for value, pair in zip(chosen, fitted, strict=True)]
    if isinstance(head, YesNo) and is_one:
        return chosen[0]
    if len(chosen) == len(head.labels) and all(value in (0, 1) for value in chosen):
        return list(map(float, chosen))
    columns = [forms.column_of(value, namings) for value in chosen]
    return None if None in columns else [float(column in columns) for column in range(len(head.labels))]


def _label(head: Head, column: int) -> int | list[float]:
    return [float(column)] if isinstance(head, YesNo) else column


def _unreadable(own: UsersObject, head: Head, answers: Sequence[Any]) -> InputError:
    return InputError(
        f"{own.name} answered {listing(answers)}, and its probabilities do not show how that maps to "
        f"{listing(head.labels)}. Name the classes as it does, in {flag.classes} or its attribute classes_, "
        "or pass only the method that gives probabilities, such as model.predict_proba."
    )


class Answers:
    """A function's logits, with a note of what it answered where they do not tell."""

    def __init__(self, own: UsersObject, caller: Caller) -> None:
        self._own, self._caller, self._noted = own, caller, OwnAnswers()
        head = caller.scale.head
        self.head = replace(head, own=self._noted) if head.has_confidence or own.predict else head
        self._legend = Legend(self.head, own.namings(head.labels))
        self._answers: dict[int, Any] = {}
        """By the hash of their text."""
        self._overruled: set[tuple[int, int]] = set()
        self._against_the_scores: set[bytes] = set()
        if own.predict and head.has_classes:
            caller.calls_per_answer, caller.set_aside = 2, int(_SHARE_FOR_RULES * caller.most_calls)

    @property
    def _decides(self) -> bool:
        return self._caller.calls_per_answer > 1

    def begin(self, rows: Sequence[Example]) -> None:
        """If these rows leave its answers in doubt, their words alone may draw the other ones."""
        if self._decides:
            self._ask(rows, self._caller.logits(rows))
            if not self._legend.is_plain:
                alone = words_alone(rows)
                self._ask(alone, self._caller.logits(alone))
        self.logits(rows)

    def logits(self, rows: Sequence[Example], advance: Advance = unheard) -> np.ndarray:
        table = self._caller.table(rows, advance)
        logits = self._caller.scale.logits(table)
        if self._decides and rows:
            logits = self._decided(rows, logits)
        if (probabilities := self.head.probabilities(logits)) is not None:
            table = table.clip(0, 1)
            inexact = ~np.isclose(probabilities, table, rtol=0, atol=1e-9).all(-1)
            self._noted.probabilities.update(
                zip(keys_of(logits[inexact]), table[inexact].tolist(), strict=True)
            )
        return logits

    def undecided(self, rows: Sequence[Example], advance: Advance = unheard) -> np.ndarray:
        """For log-odds alone. A rule shows in texts that have the very scores that it overruled."""
        logits = self._caller.logits(rows, advance)
        if self._against_the_scores:
            keys = zip(rows, keys_of(logits), strict=True)
            alike = [row for row, key in keys if key in self._against_the_scores and self._is_new(row)]
            if alike := alike[: self._caller.set_aside]:
                self._caller.set_aside -= len(alike)
                self.logits(alike)
        return logits

    def _is_new(self, row: Example) -> bool:
        return hash(row.content) not in self._answers

    def _ask(self, rows: Sequence[Example], logits: np.ndarray) -> None:
        new = list({row.content: i for i, row in enumerate(rows) if self._is_new(row)}.values())
        for batch in in_batches(new, self._caller.batch_size):
            self._caller.count(len(batch))
            answers = _answers_of(self._own, self.head, [rows[i] for i in batch])
            self._answers.update(zip((hash(rows[i].content) for i in batch), answers, strict=True))
            single = {i: one for i, one in zip(batch, answers, strict=True) if not isinstance(one, list)}
            self._legend.observe(list(single.values()), logits[list(single)])

    def _decided(self, rows: Sequence[Example], logits: np.ndarray) -> np.ndarray:
        """The logits by which the rows' decisions can be looked up."""
        self._ask(rows, logits)
        if not self._legend.settle():
            raise _unreadable(self._own, self.head, self._legend.answers)
        answers, columns = (self._answers[hash(row.content)] for row in rows), self._legend.columns
        labels = [one if isinstance(one, list) else _label(self.head, columns[one]) for one in answers]
        decisions, likeliest = np.array(labels), self._caller.scale.head.decide(logits)
        is_overruled = (decisions != likeliest).reshape(len(rows), -1).any(-1)
        self._noted.overrules |= bool(is_overruled.any())
        if self.head.alternatives:
            self._require_same_order(outcomes_of(self.head, logits), decisions.ravel().astype(int))
        if self.head.kind == SINGLE:
            # It may break a tie either way. A shift of the whole row tells those apart, and moves no odds.
            is_top = logits == logits.max(-1, keepdims=True)
            is_tie = (is_top.sum(-1) > 1) & is_top[np.arange(len(rows)), decisions]
            logits = logits + (_TIE_SHIFT * decisions * is_tie)[:, None]
            is_overruled &= ~is_tie
        for row, key, label in zip(rows, keys_of(logits), labels, strict=True):
            if self._noted.decisions.setdefault(key, label) != label:
                raise InputError(
                    f"{self._own.name} decides {listing([row.text])} otherwise than a text with the same "
                    "probabilities, so explaining those would not explain its answer. Pass a function whose "
                    "probabilities follow all of its rules."
                )
        self._against_the_scores.update(keys_of(logits[is_overruled]))
        return logits

    def _require_same_order(self, outcomes: np.ndarray, decisions: np.ndarray) -> None:
        """A threshold favours one class over another. Only swapped names favour each over the other."""
        top, likeliest = outcomes.max(-1), outcomes.argmax(-1)
        is_clear = top - outcomes[np.arange(len(top)), decisions] > CLEAR_LEAD
        self._overruled.update(zip(likeliest[is_clear].tolist(), decisions[is_clear].tolist(), strict=True))
        if swapped := next((pair for pair in self._overruled if pair[::-1] in self._overruled), None):
            names = (self.head.alternatives[i] for i in sorted(swapped))
            raise InputError(
                f"{self._own.name} answers each of {listing(names)} where its probabilities clearly favour "
                f"the other. Name the classes in the order of the columns, in {flag.classes} or on the "
                "object."
            )
