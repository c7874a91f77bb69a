"""The audit that a repair is held to. It is run on the held-out rows, for the old model and the new."""

from collections.abc import Sequence
from typing import Any

from tokenproof._audit.settings import AuditSettings
from tokenproof._base.options import carried_over, is_in_memory
from tokenproof._cluster.settings import ClusterSettings
from tokenproof._data.examples import Examples
from tokenproof._data.settings import DataSettings
from tokenproof._data.words import folded
from tokenproof._models.networks.classifier import Classifier
from tokenproof._models.settings import ModelSettings
from tokenproof._probing.entries import parts_of
from tokenproof._probing.methods import default_trained_method
from tokenproof._repair.from_audit import EarlierAudit
from tokenproof._repair.settings import RepairSettings
from tokenproof._shortcuts.spellings import spellings_held
from tokenproof._shortcuts.terms import distinct, unreadable

_OF_THE_AUDITED_FILE = ("id_column", "rationale_column")


def audit_settings(
    settings: RepairSettings, model: Classifier, held_out: Examples, earlier: EarlierAudit | None
) -> AuditSettings:
    """Those of the audit that called for the repair, if one did. Removed words are forbidden."""
    own = settings.updated(limit=settings.eval_limit, batch_size=None).model_dump()
    if earlier is None:
        methods = settings.method or [default_trained_method(model, settings)]
        options = carried_over(own, RepairSettings, AuditSettings) | {
            "method": methods,
            "swap": settings.swap,
        }
    else:
        reading = {name: own[name] for name in (*DataSettings.model_fields, *ModelSettings.model_fields)}
        methods = distinct([*earlier.own_methods, *(settings.method if settings.align else [])])
        options = _repeatable(earlier) | reading | {"method": methods, "seed": earlier.settings["seed"]}
    auditing = AuditSettings.parse(options)
    readable = [entry for entry in settings.remove if not unreadable(model, parts_of(entry))]
    forbidden = distinct([*auditing.forbid, *_to_forbid(readable)])
    # The gate takes a word that no text holds, such as a trigger, only if that is named for insertion.
    absent = [
        entry for entry in forbidden if not all(spellings_held(parts_of(entry), held_out.rows).values())
    ]
    return auditing.updated(forbid=forbidden, words=distinct([*auditing.words, *absent]))


def _repeatable(earlier: EarlierAudit) -> dict[str, Any]:
    """Scores from outside are the old model's, so a verdict that covered them cannot be given again."""
    left_out = {*ClusterSettings.model_fields, *_OF_THE_AUDITED_FILE}
    if earlier.audit.methods.keys() - earlier.own_methods:
        left_out.add("fail_on")
    options = carried_over(earlier.settings, AuditSettings, AuditSettings)
    return {name: value for name, value in options.items() if not (name in left_out or is_in_memory(value))}


def _to_forbid(removed: Sequence[str]) -> list[str]:
    """A forbidden word covers the pairs that it is in."""
    words = set(map(folded, removed))
    return [entry for entry in removed if len(parts := parts_of(folded(entry))) == 1 or not words & {*parts}]
