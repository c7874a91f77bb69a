"""Which repair an audit's findings call for."""

from collections.abc import Sequence
from typing import Any

from tokenproof._audit.figures import Audit, Gate
from tokenproof._data.words import folded
from tokenproof._errors import InputError, warn


def repairs_called_for(audit: Audit, gates: Sequence[Gate]) -> dict[str, dict[str, Any]]:
    """By flag, as options of `repair`. Reliance is no fault, unless a word is flagged or forbidden."""
    forbidden = [word for gate in gates if gate.name == "forbid" for word in gate.words]
    pairs = [pair for pair in audit.interactions if {*map(folded, forbidden)} & {*pair.words}]
    words = [
        *(trigger.word for trigger in audit.triggers if trigger.suspicious),
        *forbidden,
        *((" " if pair.kind == "phrase" else " + ").join(pair.words) for pair in pairs),
    ]
    limit = next((gate for gate in gates if gate.name == "max-flips"), None)
    is_uneven = (
        limit.closed if limit else any(swap.effect >= (audit.least_effect or 0) for swap in audit.swaps)
    )
    failing = [name for name, method in audit.methods.items() if method.verdict == "fail"]
    candidates: dict[str, dict[str, Any] | None] = {
        "--remove": {"remove": list(dict.fromkeys(words))} if words else None,
        "--swap": {"swap": [swap.word for swap in audit.swaps]} if is_uneven else None,
        "--align": {"align": True, "method": failing} if failing else None,
    }
    return {flag: options for flag, options in candidates.items() if options}


def repair_for(audit: Audit, gates: Sequence[Gate]) -> dict[str, Any]:
    if not (needed := repairs_called_for(audit, gates)):
        raise InputError(
            "That audit found no suspicious trigger, forbidden word, uneven swap or failing method, so "
            "--from-audit has nothing to repair. Name what should go with --remove."
        )
    first, *later = needed
    if later:
        warn(f"This run makes the repair {first}. Audit its model again for {' and '.join(later)}.")
    return needed[first]
