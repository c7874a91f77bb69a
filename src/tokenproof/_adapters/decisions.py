"""An object's decisions are those of its own `predict`, asked for every text that its scores are."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from tokenproof._adapters import forms
from tokenproof._adapters.caller import Caller
from tokenproof._adapters.objects import UsersObject
from tokenproof._data.examples import Example
from tokenproof._errors import InputError, listing
from tokenproof._models.head import REGRESSION, SINGLE, Head
from tokenproof._models.own_answers import OwnAnswers, keys_of
from tokenproof._progress import Advance, unheard

_CLEAR_LEAD = 1.0  # in log-odds


def decisions_of(own: UsersObject, head: Head, rows: Sequence[Example]) -> Tensor:
    """In the form of labels."""
    assert own.predict is not None
    try:
        decisions = forms.decisions_in(own.predict([row.as_given for row in rows]))
    except Exception as error:  # the user's code may raise anything
        raise own.failure(error) from error
    if not own.has_order and not all(
        isinstance(one, str) for row in decisions for one in np.ravel(row).tolist()
    ):
        raise InputError(
            f"{own.name} numbers its decisions, and ranks its probabilities by name. List the names in "
            "the order of their numbers, in its attribute classes_."
        )
    fitted = getattr(getattr(own.source, "model_head", own.source), "classes_", None)
    namings = [names for names in (own.names, head.labels) if len(names) == len(head.labels)]
    read = [_as_label(decision, head, namings, fitted) for decision in decisions]
    if len(read) != len(rows) or None in read:
        answer = decisions[read.index(None)] if None in read else decisions
        raise InputError(
            f"{own.name} answered {listing([answer])}, but the classes of its probabilities are "
            f"{listing(head.labels)}. Name them in --classes as it does, in the order of their columns, or "
            "pass only the method that gives probabilities."
        )
    return torch.tensor(read)


def _as_label(decision: Any, head: Head, namings: list[tuple[str, ...]], fitted: Any) -> Any:
    """A column, or a flag for each. None if it is neither. `fitted` is scikit-learn's `classes_`."""
    chosen = decision if isinstance(decision, list) else [decision]
    if head.kind == SINGLE:
        if len(chosen) == 1:
            return forms.column_of(chosen[0], namings)
        return chosen.index(1) if sorted(map(bool, chosen)) == [0] * (len(head.labels) - 1) + [1] else None
    if len(chosen) == len(head.labels):
        if isinstance(fitted, list) and all(np.size(pair) == 2 for pair in fitted):  # each label's no and yes
            return [float(value == pair[1]) for value, pair in zip(chosen, fitted, strict=True)]
        if all(value in (0, 1) for value in chosen):
            return list(map(float, chosen))
    columns = [forms.column_of(value, namings) for value in chosen]
    if head.is_yes_no:  # any other word is its word for no
        return [float(0 in columns)]
    return None if None in columns else [float(column in columns) for column in range(len(head.labels))]


class Answers:
    """A function's logits, with a note of what it answered where they do not tell."""

    def __init__(self, own: UsersObject, caller: Caller, batch_size: int) -> None:
        self._batch_size = batch_size
        self._own, self._caller, self._noted = own, caller, OwnAnswers()
        self.head = replace(caller.scale.head, own=self._noted)
        self._asked: set[int] = set()
        self._overruled: set[tuple[int, int]] = set()

    def logits(self, rows: Sequence[Example], advance: Advance = unheard) -> Tensor:
        table = self._caller.table(rows, advance)
        logits = self._caller.scale.logits(table)
        if (probabilities := self.head.probabilities(logits)) is not None:
            table = table.clip(0, 1)
            inexact = ~np.isclose(probabilities.numpy(), table, rtol=0, atol=1e-9).all(-1)
            self._noted.probabilities.update(
                zip(keys_of(logits[inexact]), table[inexact].tolist(), strict=True)
            )
        if self._own.predict and self.head.kind != REGRESSION:
            new = [i for i, row in enumerate(rows) if hash(row.content) not in self._asked]
            for start in range(0, len(new), self._batch_size):
                batch = new[start : start + self._batch_size]
                self._note_decisions([rows[i] for i in batch], logits[batch])
        return logits

    def _note_decisions(self, rows: Sequence[Example], logits: Tensor) -> None:
        decisions, likeliest = (
            decisions_of(self._own, self.head, rows),
            self._caller.scale.head.decide(logits),
        )
        for row, key, decision in zip(rows, keys_of(logits), decisions.tolist(), strict=True):
            if self._noted.decisions.setdefault(key, decision) != decision:
                raise InputError(
                    f"{self._own.name} decides {listing([row.text])} otherwise than a text with the same "
                    "probabilities, so explaining those would not explain its answer. Pass a function whose "
                    "probabilities follow all of its rules."
                )
        self._asked.update(hash(row.content) for row in rows)
        self._noted.overrules |= not torch.equal(decisions, likeliest)
        if self.head.kind == SINGLE:
            self._require_same_order(logits, likeliest, decisions)

    def _require_same_order(self, logits: Tensor, likeliest: Tensor, decisions: Tensor) -> None:
        """A threshold favours one class over another. Only swapped names favour each over the other."""
        is_clear = logits.amax(-1) - logits.gather(-1, decisions[:, None])[:, 0] > _CLEAR_LEAD
        self._overruled.update(zip(likeliest[is_clear].tolist(), decisions[is_clear].tolist(), strict=True))
        if swapped := next((pair for pair in self._overruled if pair[::-1] in self._overruled), None):
            raise InputError(
                f"{self._own.name} answers each of {listing(self.head.labels[i] for i in sorted(swapped))} "
                "where its probabilities clearly favour the other. Name the classes in the order of the "
                "columns, in --classes or on the object."
            )
