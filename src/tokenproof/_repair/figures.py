"""What result.json holds for a repair. Every figure is taken on the held-out rows."""

from typing import Any, Literal

from pydantic import Field

from tokenproof._audit.figures import Audit, Gate
from tokenproof._base.figures import Figures
from tokenproof._statistics.figures import Change, Interval, Share

RepairKind = Literal["remove", "swap", "align", "harden"]


class EditTest(Figures):
    """What one kind of edit does to the old model and the new."""

    rows: int
    shift: Change
    """The mean absolute change in the gold class's log-odds, as a share of their usual size."""
    flips: Change
    """The share of the rows whose answer the edit changes."""
    accuracy: Change
    """On the edited rows."""


class Removal(Figures):
    """The tests of `remove`."""

    words: list[str]
    clean_accuracy: Change
    """On all the rows, with the words deleted."""
    masking: EditTest | None
    """None if no row holds one of the words."""
    deletion: EditTest | None
    insertion: EditTest
    """One of the words is put into every row, whatever its label."""


class WorstTerm(Figures):
    """The term that is farthest from the median."""

    word: str
    shift: float
    """The mean rise in log-odds over the median term's, as a share of the log-odds' usual size."""
    flips: Share


class Swapping(Figures):
    """The test of `swap`."""

    terms: list[str]
    rows: int
    before: WorstTerm
    after: WorstTerm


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


class FreshAttack(Figures):
    """The test of `harden`: a new search against each model."""

    rows: int
    pcc: Change
    reduction: float
    """The share of the attack's 1 − PCC that is gone."""
    reduction_interval: Interval


class Check(Figures):
    """One condition of a repair's proof."""

    held: bool
    text: str
    missed_before: bool | None = None
    """Of a bar that the repair aims at, whether the original model missed it. None for a safeguard."""


class RepairFigures(Figures):
    repair: RepairKind
    rows: int
    accuracy: Change
    balanced_accuracy: float | None = None
    """Of the repaired model, with every class counted equally. None unless it picks one of several."""
    chance: float | None = None
    """What one fixed answer would score there."""
    removal: Removal | None = None
    swapping: Swapping | None = None
    worst_group: WorstGroup | None = None
    audits: Audits | None = None
    aligned: list[str] = Field([])
    """The methods that `align` trained."""
    gates: list[RetestedGate] = Field([])
    audit_settings: dict[str, Any] = Field({})
    """The options of `audit` that repeat them."""
    attack: FreshAttack | None = None


class Proof(RepairFigures):
    held: bool
    """Whether every check did, among them a bar that the original model missed."""
    summary: str
    checks: list[Check]
