"""One answer under question: the edits of its text that the model has read, and what each did."""

from collections.abc import Generator, Iterable
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np

from tokenproof._data.examples import Example
from tokenproof._models.head import Head
from tokenproof._probing.edits import Probe, edited, without_words
from tokenproof._probing.measurements import Measurements
from tokenproof._probing.texts import Text
from tokenproof._proofs.figures import Answered, Exhibit

T = TypeVar("T")

Units = frozenset[int]
Asking = Generator[list[Probe], None, T]
"""Work that yields the probes which it needs, and goes on once they are measured."""


class Case:
    def __init__(self, original: Text, head: Head, logits: np.ndarray) -> None:
        """`logits` are those of the original."""
        self.original, self.text, self.head = original, _as_read(original), head
        self.everything: Units = frozenset(range(len(original.units)))
        self.measured = Measurements([self.text], head, logits[None])
        self.calls = 0
        self.deletions: dict[Units, float] = {frozenset(): 0.0}
        """For each set that was deleted, the fall in the answer's log-odds."""
        self.changing: set[Units] = set()
        """Those of them that changed the answer."""
        self.margin, self.sign = 0.0, 1

    def open(self) -> Asking[bool]:
        """Whether the part that the model reads, when it stands alone, gets the original's answer.

        A quantity is an answer by its distance from that of an empty text. One that lies below that, and a
        label that is off, rest on the words that lower the output, so their `sign` is −1.
        """
        head, measured, whole = self.head, self.measured, self.measured.intact[0]
        probes = [Probe.intact(0), deleting(self.everything)]
        yield probes
        intact, empty = logits = measured.logits(probes)
        self.margin = float(head.log_odds(intact, measured.classes[0]))
        if head.has_classes:
            self.sign = 1 if head.favours(head.decide(whole[None]), measured.classes[0])[0] else -1
        else:
            self.margin -= float(head.log_odds(empty, measured.classes[0]))
            self.sign = 1 if self.margin >= 0 else -1
        self.margin *= self.sign
        measured.classes *= self.sign
        measured.intact[0] = intact
        measured.add(probes, logits)
        yield from self.delete([self.everything])
        return head.answer(intact) == head.answer(whole) and not self.changes(probes[0])

    def ask(self, probes: Iterable[Probe]) -> Asking[None]:
        if new := [probe for probe in dict.fromkeys(probes) if probe not in self.measured]:
            yield new

    def delete(self, sets: Iterable[Iterable[int]]) -> Asking[None]:
        probes = {units: deleting(units) for units in map(frozenset, sets) if units not in self.deletions}
        yield from self.ask(probes.values())
        self.deletions |= {units: self.measured.fall(probe) for units, probe in probes.items()}
        self.changing |= {units for units, probe in probes.items() if self.changes(probe)}

    def changes(self, probe: Probe) -> bool:
        if not self.head.has_classes:
            return self.measured.fall(probe) > self.margin / 2 > 0
        answer = self.head.decide(self.measured.logits([probe]))
        return not self.head.favours(answer, self.measured.classes[0])[0]

    def is_needed(self, units: Units) -> Asking[bool]:
        yield from self.delete([units])
        return units in self.changing

    def is_enough(self, units: Units) -> Asking[bool]:
        yield from self.delete([rest := self.everything - units])
        answers = map(self.head.answer, self.measured.logits([deleting(rest), Probe.intact(0)]))
        is_same = len({*answers}) == 1 and rest not in self.changing
        return is_same and self.deletions[rest] <= max(self.margin / 2, 0)

    def example(self, probe: Probe) -> Example:
        """Always as text, and never as tokens, so that the user's own pipeline reads the same."""
        text = self.text
        example = without_words(text, {*probe.words}) if probe.operation == "delete" else edited(text, probe)
        # A tokenizer that is handed an empty second text takes it for none, and drops its separator.
        return replace(example, pair=" ") if example.pair == "" != text.example.pair else example

    def answered(self, probe: Probe) -> Answered:
        head, example, logits = self.head, self.example(probe), self.measured.logits([probe])[0]
        labels = head.labels_on(logits)
        return Answered(
            text=example.text,
            pair=example.pair,
            passages=list(example.segments) if example.asked and example.has_segments else None,
            prediction=head.answer(logits),
            probability=head.answer_probability(logits),
            output=None if head.has_classes else head.logit(logits, np.abs(self.measured.classes[0])),
            labels=None if labels is None or head.alternatives else list(labels),
            span=example.span and example.span[:2],
        )

    def exhibit(self, units: Units, deleted: Units, **more: Any) -> Exhibit:
        placed = [self.original.units[n] for n in sorted(units)]
        return Exhibit(
            **dict(self.answered(deleting(deleted))),
            spans=[(unit.start, unit.end) for unit in placed],
            words=list(map(self.text.spelling, sorted(units))),
            segments=[unit.segment for unit in placed] if self.text.example.has_segments else None,
            **more,
        )


def deleting(units: Iterable[int]) -> Probe:
    return Probe(0, "delete", tuple(sorted(units)))


def _as_read(text: Text) -> Text:
    """Without what lies past the model's limit, which every deletion would otherwise let in."""
    if not text.truncated:
        return text
    cuts, units = [], []
    for segment, whole in enumerate(text.example.segments):
        read = [unit for unit in text.units if unit.segment == segment]
        start, end = (read[0].start, read[-1].end) if read else (0, 0)
        cuts += [(segment, 0, start, ""), (segment, end, len(whole), "")]
        units += [replace(unit, start=unit.start - start, end=unit.end - start) for unit in read]
    return replace(text, example=text.example.spliced(cuts), units=units, truncated=False)
