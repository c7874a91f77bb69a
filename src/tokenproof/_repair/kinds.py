"""The table of repairs, and what is the same for all: choosing one, auditing it, and judging it."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any, TypeVar

from pydantic import Field

from tokenproof._attribution.settings import MethodSettings
from tokenproof._audit.table import FinishedAudit
from tokenproof._base.errors import InputError, flag, warn
from tokenproof._base.figures import Change
from tokenproof._base.imported import Imported, named_in_shell
from tokenproof._base.options import carried_over, is_in_memory
from tokenproof._checks.kinds.finding import kind_name
from tokenproof._checks.settings import AuditSettings
from tokenproof._checks.spellings import spellings_held
from tokenproof._checks.terms import distinct
from tokenproof._checks.thresholds import Thresholds
from tokenproof._cluster.settings import ClusterSettings
from tokenproof._data.examples import Examples
from tokenproof._data.settings import DataSettings
from tokenproof._document.phrases import joined
from tokenproof._models.settings import ModelSettings, ReadingSettings
from tokenproof._probing.edits import parts_of
from tokenproof._probing.methods import default_trained_method
from tokenproof._repair.align import Align
from tokenproof._repair.harden import FreshAttack, Harden
from tokenproof._repair.kind import Repair
from tokenproof._repair.proof import Check, Evidence, aim
from tokenproof._repair.remove import Removal, Remove
from tokenproof._repair.settings import RepairSettings
from tokenproof._repair.swap import Swap, Swapping

S = TypeVar("S", bound=RepairSettings)

REPAIRS: dict[str, type[Repair[Any]]] = {kind.name: kind for kind in (Remove, Swap, Align, Harden)}
"""An audit that calls for several gets the first."""

_OF_ONE_RUN = {"device", "precision", "batch_size"}
_FEWEST_ROWS = 50
_LEAST_SKILL = 0.1  # of the way from chance to no mistakes

_TRY_NEXT = {
    "retrained": "Try more training rows, or another --lr, --epochs or --weight.",
    "refitted": "A refit learns from the given rows alone, so pass all that the original was fitted on. "
    "If you did, its features may not tell the fault from a sound signal.",
}
_NO_FAULT = "The original model already met the bar on these rows, so they show no fault to repair."
_SHOW_THE_FAULT = (
    "Pass --eval with rows that show it, or --from-audit with an audit of them whose gate closed."
)

_OF_THE_AUDITED_FILE = ("id_column", "rationale_column", "reasons_column")


class Proof(Evidence):
    accuracy: Change | None  # type: ignore[assignment]
    """None if no model was trained."""
    removal: Removal | None = None
    swapping: Swapping | None = None
    aligned: list[str] = Field([])
    """The methods that `align` trained."""
    attack: FreshAttack | None = None
    held: bool
    """Whether every check did, among them a bar that the original model missed."""
    summary: str
    checks: list[Check]


def chosen(settings: RepairSettings) -> type[Repair[Any]]:
    kinds = [kind for name, kind in REPAIRS.items() if getattr(settings, name)]
    if len(kinds) != 1:
        raise InputError(f"Choose one repair: {_flags(REPAIRS, 'or')}. Run several in turn.")
    kinds[0].require_sound(settings)
    return kinds[0]


def called_for(earlier: FinishedAudit) -> dict[str, dict[str, Any]]:
    """By name, the options of each repair that is needed."""
    return {name: options for name, kind in REPAIRS.items() if (options := kind.called_for(earlier))}


def as_called_for(settings: S, earlier: FinishedAudit, given: Mapping[str, Any]) -> S:
    """The first repair that is needed, of the model as the audit was `given` to read and explain it."""
    if not (needed := called_for(earlier)):
        raise InputError(
            "That audit found no suspicious trigger, forbidden word or kind, uneven swap or failing method "
            f"that can be trained, so {flag.from_audit} has nothing to repair. Name what should go with "
            f"{flag.remove}."
        )
    first, *later = needed
    defaults, repair = RepairSettings(), needed[first]
    # A result's settings name the repair beside --from-audit, and must repeat the run.
    if any(getattr(settings, name) not in (getattr(defaults, name), repair.get(name)) for name in REPAIRS):
        raise InputError(f"{flag.from_audit} chooses the repair. Drop it, or drop the repair that you named.")
    if later:
        warn(f"This run makes the repair {_flags([first])}. Audit its model again for {_flags(later)}.")
    inherited = (*MethodSettings.model_fields, *ReadingSettings.model_fields.keys() - _OF_ONE_RUN, "kind")
    found = {name: value for name, value in given.items() if name in inherited} | repair
    return settings.updated(
        **{name: value for name, value in found.items() if getattr(settings, name) == getattr(defaults, name)}
    )


def _flags(names: Iterable[str], conjunction: str = "and") -> str:
    return joined([getattr(flag, name) for name in names], conjunction)


def judged(evidence: Evidence, tests: Any, earlier: FinishedAudit | None) -> Proof:
    """If an `earlier` audit called for the repair, only the audit's own figures can show the fault."""
    kind = REPAIRS[evidence.repair]
    audited = list(_gate_checks(evidence, kind))
    if evidence.audits:
        audited += kind.audit_checks(evidence.audits, evidence, tests)
    checks = [*audited, *_own_checks(evidence, kind.checks(evidence, tests))]
    if has_no_fault := not any(check.missed_before for check in (audited if earlier else checks)):
        checks.insert(0, Check(held=False, text=_NO_FAULT))
    if missed := [check.text for check in checks if not check.held]:
        advice = _SHOW_THE_FAULT if has_no_fault else _TRY_NEXT[evidence.how]
        summary = f"The repair is not proved. {' '.join(missed)} {advice}"
    else:
        summary = f"The repair held on {evidence.rows:,} held-out rows: {kind.claim}."
        # Gates that await another repair, or were not tested again.
        last = [*(earlier.gates if earlier else ()), *(gate.after for gate in evidence.gates)]
        if left := [f"gate {name}" for name, gate in {one.name: one for one in last}.items() if gate.closed]:
            summary += f" It does not open the audit's {joined(left)}."
    return Proof(**dict(evidence), **{kind.figures: tests}, held=not missed, summary=summary, checks=checks)


def untrained(why: str, **known: Any) -> Proof:
    text = f"{why} The rows to train it on have been made, and nothing has been tested."
    summary, check = f"The repair is not proved. {text}", Check(held=False, text=text)
    return Proof(**known, how="not trained", accuracy=None, held=False, summary=summary, checks=[check])


def _gate_checks(evidence: Evidence, kind: type[Repair[Any]]) -> Iterator[Check]:
    others = {other.gate for other in REPAIRS.values() if other is not kind}
    for gate in evidence.gates:
        if gate.after.name in others and gate.before.closed and gate.after.closed:
            continue  # it awaits another repair
        before, after = ("closed" if one.closed else "open" for one in (gate.before, gate.after))
        text = f"The gate {gate.after.name} was {before} and is {after}. {gate.after.reason}"
        if gate.after.name == kind.gate and kind.aims_at_gate:
            # A gate that names no word was closed as untested, which shows no fault.
            yield aim(text, before=not gate.before.words, after=not gate.after.closed)
        else:
            yield Check(held=not gate.after.closed, text=text)


def _own_checks(evidence: Evidence, of_the_kind: Iterable[Check]) -> Iterator[Check]:
    if evidence.rows < _FEWEST_ROWS:
        text = f"A proof takes {_FEWEST_ROWS} held-out rows, and there are {evidence.rows}."
        yield Check(held=False, text=text)
    # A model that has stopped reading relies on no word, and would pass every other check.
    if (balanced := evidence.balanced_accuracy) is not None and (chance := evidence.chance) is not None:
        bar = chance + _LEAST_SKILL * (1 - chance)
        yield Check(
            held=balanced >= bar,
            text=f"With every class counted equally, accuracy is {balanced:.3f}, "
            f"where guessing gives {chance:.3f}; the bar is {bar:.3f}.",
        )
    yield from of_the_kind
    if worst := evidence.worst_group:
        old, new = worst.before.accuracy, worst.after.accuracy
        yield Check(
            held=new.high >= old.low,
            text=f"The worst of {worst.groups} groups had an accuracy of {old.share:.3f}, and now has "
            f"{new.share:.3f}; it must not surely fall.",
        )


def audit_settings(repair: Repair[Any], held_out: Examples) -> AuditSettings:
    """For the old model and the new. They are those of the audit that called for the repair, if one did."""
    settings, earlier = repair.settings, repair.earlier
    own = settings.updated(limit=settings.eval_limit, batch_size=None).model_dump()
    if earlier is None:
        model = repair.training.model
        methods = settings.method or [
            default_trained_method(model, settings) if model.is_trainable else "none"
        ]
        options = carried_over(own, RepairSettings, AuditSettings) | {"method": methods}
    else:
        reading = {name: own[name] for name in (*DataSettings.model_fields, *ModelSettings.model_fields)}
        options = _repeatable(earlier) | reading | {"seed": earlier.settings["seed"]}
    auditing = repair.audited_with(AuditSettings.parse(options))
    # The gate takes a word that no text holds, such as a trigger, only if that is named for insertion.
    absent = [
        entry
        for entry in auditing.forbid
        if kind_name(entry) is None and not all(spellings_held(parts_of(entry), held_out.rows).values())
    ]
    return auditing.updated(words=distinct([*auditing.words, *absent]))


def _repeatable(earlier: FinishedAudit) -> dict[str, Any]:
    """Scores from outside are the old model's, so a verdict that covered them cannot be given again."""
    left_out = {*ClusterSettings.model_fields, *_OF_THE_AUDITED_FILE}
    if earlier.methods.keys() - earlier._own_methods:
        left_out.add("fail_on")
    if isinstance(named_in_shell(earlier.settings["synonyms"]), Imported):  # a stored audit runs no code
        left_out.add("synonyms")
    options = carried_over(earlier.settings, AuditSettings, AuditSettings)
    options["threshold"] = Thresholds.repeatable(options.get("threshold", []))
    return {name: value for name, value in options.items() if not (name in left_out or is_in_memory(value))}
