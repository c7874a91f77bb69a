"""Which repair an audit's findings call for."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from tokenproof._attribution.settings import TRACED_METHODS, MethodSettings
from tokenproof._audit.figures import Audit, Gate
from tokenproof._base.errors import InputError, warn
from tokenproof._data.words import folded
from tokenproof._repair.settings import RepairSettings

S = TypeVar("S", bound=RepairSettings)

_HOW_THE_MODEL_READS = ("max_length", "problem_type", "classes", "parse_special_tokens")


@dataclass(frozen=True)
class EarlierAudit:
    """A finished audit, with what it was asked."""

    audit: Audit
    gates: Sequence[Gate]
    settings: Mapping[str, Any]

    @property
    def own_methods(self) -> list[str]:
        """Those that tokenproof computed. The others' scores were brought from outside."""
        return self.settings["method"]

    @property
    def repairs(self) -> dict[str, dict[str, Any]]:
        """By flag, as options of `repair`. Reliance is no fault, unless a word is flagged or forbidden."""
        audit = self.audit
        forbidden = [word for gate in self.gates if gate.name == "forbid" for word in gate.words]
        pairs = [pair for pair in audit.interactions if {*map(folded, forbidden)} & {*pair.words}]
        words = [
            *(trigger.word for trigger in audit.triggers if trigger.suspicious),
            *forbidden,
            *((" " if pair.kind == "phrase" else " + ").join(pair.words) for pair in pairs),
        ]
        limit = next((gate for gate in self.gates if gate.name == "max-flips"), None)
        is_uneven = bool(limit.words) if limit else has_uneven_swap(audit)
        trainable = {*self.own_methods} & {*TRACED_METHODS}
        failing = [name for name, one in audit.methods.items() if one.verdict == "fail" and name in trainable]
        candidates: dict[str, dict[str, Any] | None] = {
            "--remove": {"remove": list(dict.fromkeys(words))} if words else None,
            "--swap": {"swap": [swap.word for swap in audit.swaps]} if is_uneven else None,
            "--align": {"align": True, "method": failing} if failing else None,
        }
        return {flag: options for flag, options in candidates.items() if options}


def has_uneven_swap(audit: Audit) -> bool:
    return any(swap.effect >= (audit.least_effect or 0) for swap in audit.swaps)


def as_called_for(settings: S, earlier: EarlierAudit) -> S:
    """The first repair that is needed, of the model as it was read and explained in the audit."""
    if not (needed := earlier.repairs):
        raise InputError(
            "That audit found no suspicious trigger, forbidden word, uneven swap or failing method that can "
            "be trained, so --from-audit has nothing to repair. Name what should go with --remove."
        )
    first, *later = needed
    defaults, repair = RepairSettings(), needed[first]
    # A result's settings name the repair beside --from-audit, and must repeat the run.
    for kind in ("remove", "swap", "align", "harden"):
        if getattr(settings, kind) not in (getattr(defaults, kind), repair.get(kind)):
            raise InputError("--from-audit chooses the repair. Drop it, or drop the repair that you named.")
    if later:
        warn(f"This run makes the repair {first}. Audit its model again for {' and '.join(later)}.")
    inherited = (*MethodSettings.model_fields, *_HOW_THE_MODEL_READS)
    found = {name: value for name, value in earlier.settings.items() if name in inherited} | repair
    return settings.updated(
        **{name: value for name, value in found.items() if getattr(settings, name) == getattr(defaults, name)}
    )
