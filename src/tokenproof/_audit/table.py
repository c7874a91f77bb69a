"""The checks, and the result that they add up to."""

from collections.abc import Collection, Iterable, Mapping
from typing import TYPE_CHECKING, Any

from pydantic import Field, create_model

from tokenproof._base.errors import InputError, flag
from tokenproof._checks.accuracy import ACCURACY, AccuracyFindings
from tokenproof._checks.check import Check, Gate
from tokenproof._checks.citations.check import CITATIONS
from tokenproof._checks.citations.figures import CitationFindings
from tokenproof._checks.comparison import Since
from tokenproof._checks.custom import CUSTOM, CheckFunction, CustomFindings, custom_check
from tokenproof._checks.explanations.check import EXPLANATIONS
from tokenproof._checks.explanations.figures import ExplanationFindings
from tokenproof._checks.interactions import INTERACTIONS
from tokenproof._checks.kinds.check import KINDS
from tokenproof._checks.kinds.form_check import TEXT_FORMS
from tokenproof._checks.reliance import RELIANCE, RelianceFindings
from tokenproof._checks.settings import AuditCall
from tokenproof._checks.sides import SIDES, SideFindings
from tokenproof._checks.swaps import SWAPS, SwapFindings
from tokenproof._checks.triggers.check import TRIGGERS, TriggerFindings
from tokenproof._data.settings import DataSettings, IdSettings
from tokenproof._document.listing import Listing
from tokenproof._models.settings import AnyModelCall, ReadingSettings

CHECKS: tuple[Check[Any], ...] = (
    CITATIONS,
    EXPLANATIONS,  # first, so that asking for another check never changes a method's grade
    TRIGGERS,
    RELIANCE,
    ACCURACY,
    INTERACTIONS,
    KINDS,
    TEXT_FORMS,
    SIDES,
    SWAPS,
    CUSTOM,
)
"""In the order in which they measure, and are reported."""


if TYPE_CHECKING:
    # Only for editors, which cannot follow a computed base. A check works without its place here.
    class _Findings(
        CustomFindings,
        SwapFindings,
        SideFindings,
        AccuracyFindings,
        RelianceFindings,
        TriggerFindings,
        CitationFindings,
        ExplanationFindings,
    ): ...

else:
    _Findings = create_model("Findings", __base__=tuple(dict.fromkeys(check.findings for check in CHECKS)))


class Audit(_Findings):
    """The verdict on a model's explanations, and what the model relies on."""

    summary: str
    rows: int
    """How many distinct texts were probed."""
    sampled: bool
    """Whether the budget left out some rows or words."""
    tokens_probed: int | None = None
    limits: list[str]
    since: Since | None = None


class FinishedAudit(Audit):
    """An audit, with how it was run."""

    settings: dict[str, Any]
    environment: dict[str, str]
    gates: list[Gate] = Field([])

    @property
    def _own_methods(self) -> list[str]:
        """Those that tokenproof computed. The others' scores were brought from outside."""
        return self.settings["method"]


def checks_for(task: str | None) -> list[Check[Any]]:
    return [check for check in CHECKS if task in check.tasks]


def is_read(name: str, task: str | None) -> bool:
    """Whether a check of that task takes the option or threshold."""
    return any(check.reads is None or name in check.reads for check in checks_for(task))


def require_read(call: AuditCall) -> None:
    """An option that was passed over in silence could be a gate that never closes."""
    shared = (AnyModelCall, ReadingSettings, DataSettings, IdSettings)
    for name in call.given():
        if not (is_read(name, call.task) or any(name in one.model_fields for one in shared)):
            option = getattr(flag, name).removesuffix("s" * (call.option(name).kind == "code"))
            raise InputError(f"{option} is for classifiers, and not for {flag(task=call.task)}. Drop it.")
    for name in (change.partition("=")[0].strip() for change in call.threshold):
        if not is_read(name, call.task):
            raise InputError(f"The threshold {name} has no part in {flag(task=call.task)}. Drop it.")


def listings_of(audit: Audit, gates: Iterable[Gate] = ()) -> dict[str, Listing]:
    """Each of an audit's lists as flat rows, for data frames and CSV."""
    joint: dict[str, Listing] = {}
    for check in checks_for(audit.task):
        for name, (columns, rows) in check.listings(audit).items():
            joint[name] = Listing(columns, [*joint[name].rows, *rows] if name in joint else rows)
    return joint | {"gates": Listing.of("name closed reason", ((g.name, g.closed, g.reason) for g in gates))}


def with_own(functions: Mapping[str, CheckFunction], task: str | None = None) -> list[Check[Any]]:
    """The table, and then the user's checks. Each of those names a gate, a table and a file."""
    own = [custom_check(name, function) for name, function in functions.items()]
    empty = Audit(summary="", rows=0, sampled=False, limits=[])
    taken = [*listings_of(empty), "since", *(name for one in CHECKS for name in (one.name, one.gate_name))]
    for name in functions:
        if name.casefold() in taken:
            raise InputError(f"The audit already has a check, gate or table called {name!r}. Rename yours.")
        taken.append(name.casefold())
    return [*checks_for(task), *own]


def missing_gates(earlier: Iterable[Gate], names: Collection[str]) -> list[str]:
    """Those of the user's checks that are not among the names. A stored audit cannot bring their code."""
    built_in = ["since", *(check.gate_name for check in CHECKS)]
    return [gate.name for gate in earlier if gate.name not in (*built_in, *names)]
