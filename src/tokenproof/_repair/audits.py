"""The audit that a repair is held to. It is run on the held-out rows, for the old model and the new."""

from typing import Any

from tokenproof._base.options import carried_over, is_in_memory
from tokenproof._checks.settings import AuditSettings
from tokenproof._checks.spellings import spellings_held
from tokenproof._checks.terms import distinct
from tokenproof._checks.thresholds import Thresholds
from tokenproof._cluster.settings import ClusterSettings
from tokenproof._data.examples import Examples
from tokenproof._data.settings import DataSettings
from tokenproof._models.settings import ModelSettings
from tokenproof._probing.methods import default_trained_method
from tokenproof._probing.placing import parts_of
from tokenproof._repair.kind import EarlierAudit, Repair
from tokenproof._repair.settings import RepairSettings

_OF_THE_AUDITED_FILE = ("id_column", "rationale_column")


def audit_settings(repair: Repair[Any], held_out: Examples) -> AuditSettings:
    """Those of the audit that called for the repair, if one did."""
    settings, earlier = repair.settings, repair.earlier
    own = settings.updated(limit=settings.eval_limit, batch_size=None).model_dump()
    if earlier is None:
        methods = settings.method or [default_trained_method(repair.training.classifier, settings)]
        options = carried_over(own, RepairSettings, AuditSettings) | {"method": methods}
    else:
        reading = {name: own[name] for name in (*DataSettings.model_fields, *ModelSettings.model_fields)}
        options = _repeatable(earlier) | reading | {"seed": earlier.settings["seed"]}
    auditing = repair.audited_with(AuditSettings.parse(options))
    # The gate takes a word that no text holds, such as a trigger, only if that is named for insertion.
    absent = [
        entry for entry in auditing.forbid if not all(spellings_held(parts_of(entry), held_out.rows).values())
    ]
    return auditing.updated(words=distinct([*auditing.words, *absent]))


def _repeatable(earlier: EarlierAudit) -> dict[str, Any]:
    """Scores from outside are the old model's, so a verdict that covered them cannot be given again."""
    left_out = {*ClusterSettings.model_fields, *_OF_THE_AUDITED_FILE}
    if earlier.audit.methods.keys() - earlier.own_methods:
        left_out.add("fail_on")
    options = carried_over(earlier.settings, AuditSettings, AuditSettings)
    options["threshold"] = Thresholds.repeatable(options.get("threshold", []))
    return {name: value for name, value in options.items() if not (name in left_out or is_in_memory(value))}
