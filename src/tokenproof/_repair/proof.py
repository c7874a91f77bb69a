"""The figures and conditions that the repairs' proofs share. Every figure is taken on the held-out rows.

A condition is an aim or a safeguard. All must hold, and the original model must have missed an aim.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Literal

import numpy as np
from pydantic import Field

from tokenproof._audit.table import Audit
from tokenproof._base.figures import Change, Figures, Share
from tokenproof._checks.check import Gate
from tokenproof._probing.corpus import Corpus
from tokenproof._statistics import share_of

How = Literal["retrained", "refitted", "not trained"]

MOST_SHIFT = 0.1
"""Of the log-odds' usual size."""
MOST_ACCURACY_LOST = 0.015
ROUNDING = 1e-9

_FEWEST_IN_A_GROUP = 10


class Group(Figures):
    """The rows that share a label and a condition, such as holding the word."""

    label: str
    condition: str
    accuracy: Share


class WorstGroup(Figures):
    """The group need not be the same one before and after."""

    before: Group
    after: Group
    groups: int


class Audits(Figures):
    """An audit of the old model and of the new."""

    before: Audit
    after: Audit


class RetestedGate(Figures):
    """One gate of those audits."""

    before: Gate
    after: Gate


class Check(Figures):
    """One condition of a repair's proof."""

    held: bool
    text: str
    missed_before: bool | None = None
    """Of a bar that the repair aims at, whether the original model missed it. None for a safeguard."""


class Evidence(Figures):
    repair: str
    how: How = "retrained"
    """A network is retrained, and a scikit-learn estimator is refitted. Any other model gets only rows."""
    rows: int
    accuracy: Change
    balanced_accuracy: float | None = None
    """Of the repaired model, with every class counted equally. None unless it picks one of several."""
    chance: float | None = None
    """What one fixed answer would score there."""
    worst_group: WorstGroup | None = None
    audits: Audits | None = None
    gates: list[RetestedGate] = Field([])
    audit_settings: dict[str, Any] = Field({})
    """The options of `audit` that repeat them."""


def aim(text: str, *, before: bool, after: bool) -> Check:
    """`before` and `after` say whether each model meets the bar."""
    if before and after:
        text += " The original model met this too."
    return Check(held=after, text=text, missed_before=not before)


def accuracy_kept(figure: Change, name: str = "Accuracy", most_lost: float = MOST_ACCURACY_LOST) -> Check:
    return Check(
        held=figure.before - figure.after <= most_lost + ROUNDING,
        text=f"{name} was {figure.before:.3f} and is {figure.after:.3f}; "
        f"the most that it may lose is {most_lost}.",
    )


def verdicts(audits: Audits, must_pass: Sequence[str] = ()) -> Iterator[Check]:
    """The other methods need not be cured, but a sound one must not be spoiled."""
    for name, after in audits.after.methods.items():
        before = audits.before.methods[name]
        text = f"The audit of {name} went from {before.verdict} to {after.verdict}"
        if not audits.after.enough_evidence:
            text += ", on too little evidence"
        elif (old := before.misled) and (new := after.misled):
            text += f": it misled in {old.share:.0%} of the texts, and now in {new.share:.0%}"
        if name in must_pass:
            yield aim(f"{text}.", before=before.verdict == "pass", after=after.verdict == "pass")
        else:
            yield Check(held=after.verdict != "fail" or before.verdict == "fail", text=f"{text}.")


def worst_group(
    held_out: Corpus, conditions: Mapping[str, tuple[list[int], np.ndarray]]
) -> WorstGroup | None:
    """The rows on which each model does worst, which a mean accuracy can hide. None if all groups are small.

    A condition has its rows, and their logits as (before and after, rows, logits).
    """
    head, groups = held_out.head, []
    for condition, (rows, logits) in conditions.items():
        labels = held_out.labels[rows]
        names = np.array([head.describe_label(one) if head.has_classes else "all" for one in labels])
        for name in dict.fromkeys(names.tolist()):
            if (count := int((names == name).sum())) >= _FEWEST_IN_A_GROUP:
                right = (int(head.correct(one, labels)[names == name].sum()) for one in logits)
                groups.append(
                    [Group(label=name, condition=condition, accuracy=share_of(n, count)) for n in right]
                )
    if not groups:
        return None
    before, after = (min(one, key=lambda group: group.accuracy.share) for one in zip(*groups, strict=True))
    return WorstGroup(before=before, after=after, groups=len(groups))
