"""Whether a repair held. What it was trained on is no evidence, so only held-out figures are read."""

from collections.abc import Iterator

from tokenproof._repair.figures import (
    Audits,
    Check,
    FreshAttack,
    Proof,
    Removal,
    RepairFigures,
    Swapping,
    WorstGroup,
)
from tokenproof._statistics.figures import Change

_FEWEST_ROWS = 50
_MOST_ACCURACY_LOST, _MOST_LOST_TO_INSERTION = 0.015, 0.02
_LEAST_SKILL = 0.1  # of the way from chance to no mistakes
_MOST_SHIFT = 0.1
_LEAST_REDUCTION = 1 / 3
_ROUNDING = 1e-9

_CLAIMS = {
    "remove": "the model no longer relies on the words",
    "swap": "the model treats the terms alike",
    "align": "the explanations agree with what the model relies on",
    "harden": "the explanations hold up better under rewording",
}
_ADVICE = "Try more training rows, or another --lr, --epochs or --weight."


def judged(evidence: RepairFigures) -> Proof:
    checks = list(_checks(evidence))
    missed = [check.text for check in checks if not check.held]
    summary = (
        f"The repair is not proved. {' '.join(missed)} "
        f"{len(checks) - len(missed)} of its {len(checks)} checks held. {_ADVICE}"
        if missed
        else f"The repair held on {evidence.rows:,} held-out rows: {_CLAIMS[evidence.repair]}."
    )
    return Proof(**dict(evidence), held=not missed, summary=summary, checks=checks)


def _checks(evidence: RepairFigures) -> Iterator[Check]:
    if evidence.rows < _FEWEST_ROWS:
        yield Check(
            held=False, text=f"A proof takes {_FEWEST_ROWS} held-out rows, and there are {evidence.rows}."
        )
    if evidence.balanced_accuracy is not None and evidence.chance is not None:
        yield _skill(evidence.balanced_accuracy, evidence.chance)
    if evidence.removal:
        yield from _removal(evidence.removal)
    else:
        yield _accuracy("Accuracy", evidence.accuracy)
    if evidence.swapping:
        yield _swapping(evidence.swapping)
    if evidence.worst_group:
        yield _worst_group(evidence.worst_group)
    if evidence.audits:
        yield from _audits(evidence.audits, must_pass=evidence.repair == "align")
    if evidence.repair == "harden":
        yield _attack(evidence.attack)


def _skill(balanced: float, chance: float) -> Check:
    """A model that has stopped reading relies on no word, and would pass every other check."""
    bar = chance + _LEAST_SKILL * (1 - chance)
    return Check(
        held=balanced >= bar,
        text=f"With every class counted equally, accuracy is {balanced:.3f}, "
        f"where guessing gives {chance:.3f}; the bar is {bar:.3f}.",
    )


def _accuracy(name: str, figure: Change) -> Check:
    return Check(
        held=figure.before - figure.after <= _MOST_ACCURACY_LOST + _ROUNDING,
        text=f"{name} was {figure.before:.3f} and is {figure.after:.3f}; "
        f"the most that it may lose is {_MOST_ACCURACY_LOST}.",
    )


def _removal(removal: Removal) -> Iterator[Check]:
    yield _accuracy("Accuracy without the words", removal.clean_accuracy)
    for name, test in (
        ("Masking", removal.masking),
        ("Deleting", removal.deletion),
        ("Inserting", removal.insertion),
    ):
        if test:
            text = (
                f"{name} the words moves the log-odds by {test.shift.after:.1%} of their size, against "
                f"{test.shift.before:.1%} before; the bar is {_MOST_SHIFT:.0%}."
            )
            yield Check(held=test.shift.after <= _MOST_SHIFT, text=text)
    planted, clean = removal.insertion.accuracy.after, removal.clean_accuracy.after
    yield Check(
        held=clean - planted <= _MOST_LOST_TO_INSERTION + _ROUNDING,
        text=f"With a word put into every row, accuracy is {planted:.3f}; "
        f"the bar is {clean - _MOST_LOST_TO_INSERTION:.3f}.",
    )


def _swapping(swapping: Swapping) -> Check:
    old, new = swapping.before, swapping.after
    return Check(
        held=new.shift <= _MOST_SHIFT,
        text=f"The farthest term, “{new.word}”, moves the log-odds by {new.shift:.1%} of their size, against "
        f"{old.shift:.1%} for “{old.word}” before; the bar is {_MOST_SHIFT:.0%}.",
    )


def _worst_group(worst: WorstGroup) -> Check:
    old, new = worst.before.accuracy, worst.after.accuracy
    return Check(
        held=new.high >= old.low,
        text=f"The worst of {worst.groups} groups had an accuracy of {old.share:.3f}, and now has "
        f"{new.share:.3f}; it must not surely fall.",
    )


def _audits(audits: Audits, must_pass: bool) -> Iterator[Check]:
    """Hardening is not asked to cure a method that failed already, only not to spoil a sound one."""
    for name, after in audits.after.methods.items():
        before = audits.before.methods[name]
        is_unspoiled = after.verdict != "fail" or before.verdict == "fail"
        held = after.verdict == "pass" if must_pass else is_unspoiled
        text = f"The audit of {name} went from {before.verdict} to {after.verdict}"
        if not audits.after.enough_evidence:
            text += ", on too little evidence"
        elif before.misled and after.misled:
            text += (
                f": it misled in {before.misled.share:.0%} of the texts, and now in {after.misled.share:.0%}"
            )
        yield Check(held=held, text=f"{text}.")


def _attack(attack: FreshAttack | None) -> Check:
    if attack is None:
        return Check(
            held=False, text="The attack could move no explanation of the old model, so it shows nothing."
        )
    return Check(
        held=attack.reduction >= _LEAST_REDUCTION and attack.reduction_interval[0] > 0,
        text=f"A fresh attack's 1 − PCC went from {1 - attack.pcc.before:.3f} to {1 - attack.pcc.after:.3f} "
        f"on {attack.rows:,} rows; it must surely fall, and by a third.",
    )
