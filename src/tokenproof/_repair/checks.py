"""Whether a repair held. What it was trained on is no evidence, so only held-out figures are read.

A check is an aim or a safeguard. All must hold, and the original model must have missed an aim.
"""

from collections.abc import Iterator

from tokenproof._audit.figures import Audit
from tokenproof._audit.verdict import joined, quoted
from tokenproof._data.words import folded
from tokenproof._repair.figures import (
    Audits,
    Check,
    FreshAttack,
    Proof,
    Removal,
    RepairFigures,
    RetestedGate,
    Swapping,
    WorstGroup,
)
from tokenproof._repair.from_audit import EarlierAudit, has_uneven_swap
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
_GATES = {"remove": "forbid", "swap": "max-flips", "align": "fail-on"}
"""The gate that each repair is there to open."""

_TRAIN_MORE = "Try more training rows, or another --lr, --epochs or --weight."
_NO_FAULT = "The original model already met the bar on these rows, so they show no fault to repair."
_SHOW_THE_FAULT = (
    "Pass --eval with rows that show it, or --from-audit with an audit of them whose gate closed."
)


def judged(evidence: RepairFigures, earlier: EarlierAudit | None) -> Proof:
    """If an `earlier` audit called for the repair, only the audit's own figures can show the fault."""
    own, audited = list(_own_checks(evidence)), list(_audit_checks(evidence))
    checks = [*audited, *own]
    if has_no_fault := not any(check.missed_before for check in (audited if earlier else checks)):
        checks.insert(0, Check(held=False, text=_NO_FAULT))
    if missed := [check.text for check in checks if not check.held]:
        summary = (
            f"The repair is not proved. {' '.join(missed)} {_SHOW_THE_FAULT if has_no_fault else _TRAIN_MORE}"
        )
    else:
        summary = f"The repair held on {evidence.rows:,} held-out rows: {_CLAIMS[evidence.repair]}."
        if left := _left_closed(evidence, earlier):
            summary += f" It does not open the audit's {joined([f'gate {name}' for name in left])}."
    return Proof(**dict(evidence), held=not missed, summary=summary, checks=checks)


def _left_closed(evidence: RepairFigures, earlier: EarlierAudit | None) -> list[str]:
    """Gates that await another repair, or were not tested again."""
    last = [*(earlier.gates if earlier else ()), *(gate.after for gate in evidence.gates)]
    return [name for name, gate in {gate.name: gate for gate in last}.items() if gate.closed]


def _aim(text: str, *, before: bool, after: bool) -> Check:
    """`before` and `after` say whether each model meets the bar."""
    if before and after:
        text += " The original model met this too."
    return Check(held=after, text=text, missed_before=not before)


def _audit_checks(evidence: RepairFigures) -> Iterator[Check]:
    if (audits := evidence.audits) is None:
        return
    for gate in evidence.gates:
        name, is_own = gate.after.name, gate.after.name == _GATES.get(evidence.repair)
        awaits_another_repair = not is_own and name in _GATES.values() and gate.before.closed
        if not (awaits_another_repair and gate.after.closed):
            yield _gate(gate, is_aim=is_own and evidence.repair != "align")  # whose aims are its methods
    if evidence.removal and audits.after.trigger_search:
        yield _triggers(audits, evidence.removal.words)
    if evidence.swapping and "max-flips" not in (gate.after.name for gate in evidence.gates):
        yield _evenness(audits)
    if evidence.repair in ("align", "harden"):
        for method in audits.after.methods:
            yield _verdict(audits, method, must_pass=method in evidence.aligned)


def _own_checks(evidence: RepairFigures) -> Iterator[Check]:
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
    if evidence.repair == "harden":
        yield _attack(evidence.attack)


def _gate(gate: RetestedGate, is_aim: bool) -> Check:
    before, after = ("closed" if one.closed else "open" for one in (gate.before, gate.after))
    text = f"The gate {gate.after.name} was {before} and is {after}. {gate.after.reason}"
    if is_aim:  # a gate that names no word was closed as untested, which shows no fault
        return _aim(text, before=not gate.before.words, after=not gate.after.closed)
    return Check(held=not gate.after.closed, text=text)


def _triggers(audits: Audits, removed: list[str]) -> Check:
    def suspects(audit: Audit) -> list[str]:
        words = set(map(folded, removed))
        return [one.word for one in audit.triggers if one.suspicious and folded(one.word) in words]

    left = suspects(audits.after)
    text = f"A new search finds {quoted(left) if left else 'none of the words'} to be a suspicious trigger."
    return _aim(text, before=not suspects(audits.before), after=not left)


def _evenness(audits: Audits) -> Check:
    old, new = (max(swap.effect for swap in audit.swaps) for audit in (audits.before, audits.after))
    return _aim(
        f"In the audit, the largest shift of a term was {old:.2f} and is {new:.2f}; "
        f"the bar is {audits.after.least_effect or 0:.2f}.",
        before=not has_uneven_swap(audits.before),
        after=not has_uneven_swap(audits.after),
    )


def _verdict(audits: Audits, name: str, must_pass: bool) -> Check:
    """A method that was not aligned need not be cured, but a sound one must not be spoiled."""
    before, after = audits.before.methods[name], audits.after.methods[name]
    text = f"The audit of {name} went from {before.verdict} to {after.verdict}"
    if not audits.after.enough_evidence:
        text += ", on too little evidence"
    elif before.misled and after.misled:
        text += f": it misled in {before.misled.share:.0%} of the texts, and now in {after.misled.share:.0%}"
    if must_pass:
        return _aim(f"{text}.", before=before.verdict == "pass", after=after.verdict == "pass")
    return Check(held=after.verdict != "fail" or before.verdict == "fail", text=f"{text}.")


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
            yield _aim(text, before=test.shift.before <= _MOST_SHIFT, after=test.shift.after <= _MOST_SHIFT)
    planted, clean = removal.insertion.accuracy.after, removal.clean_accuracy.after
    yield Check(
        held=clean - planted <= _MOST_LOST_TO_INSERTION + _ROUNDING,
        text=f"With a word put into every row, accuracy is {planted:.3f}; "
        f"the bar is {clean - _MOST_LOST_TO_INSERTION:.3f}.",
    )


def _swapping(swapping: Swapping) -> Check:
    old, new = swapping.before, swapping.after
    return _aim(
        f"The farthest term, “{new.word}”, moves the log-odds by {new.shift:.1%} of their size, against "
        f"{old.shift:.1%} for “{old.word}” before; the bar is {_MOST_SHIFT:.0%}.",
        before=old.shift <= _MOST_SHIFT,
        after=new.shift <= _MOST_SHIFT,
    )


def _worst_group(worst: WorstGroup) -> Check:
    old, new = worst.before.accuracy, worst.after.accuracy
    return Check(
        held=new.high >= old.low,
        text=f"The worst of {worst.groups} groups had an accuracy of {old.share:.3f}, and now has "
        f"{new.share:.3f}; it must not surely fall.",
    )


def _attack(attack: FreshAttack | None) -> Check:
    if attack is None:
        return Check(
            held=False, text="The attack could move no explanation of the old model, so it shows nothing."
        )
    return Check(
        held=attack.reduction >= _LEAST_REDUCTION and attack.reduction_interval[0] > 0,
        text=f"A fresh attack's 1 − PCC went from {1 - attack.pcc.before:.3f} to {1 - attack.pcc.after:.3f} "
        f"on {attack.rows:,} rows; it must surely fall, and by a third.",
        missed_before=True,  # the bar is a gain on the original
    )
