"""The gates and checks that --since takes over, so that leaving one out is no way through."""

import os
from collections.abc import Iterable, Mapping
from typing import Any, TypeVar

from tokenproof._audit.figures import Audit
from tokenproof._audit.settings import AuditSettings
from tokenproof._data.settings import DataSettings
from tokenproof._data.words import folded

S = TypeVar("S", bound=AuditSettings)

_UNLESS_GIVEN = (
    *("fail_on", "min_accuracy", "max_flips", "swap", "threshold"),
    *("triggers", "vocabulary", "trigger_budget"),
)


def read_as_before(its_settings: Mapping[str, Any], settings: S) -> S:
    """For the same file. Other columns would make an unchanged model seem to have changed."""
    names = (DataSettings.model_fields.keys() - {"limit", "seed"}) & its_settings.keys()
    return settings.updated(**{name: its_settings[name] for name in _left_out(names, settings)})


def with_checks_of(earlier: Audit, its_settings: Mapping[str, Any], settings: S) -> S:
    """Named words add up. Any other option keeps the earlier value, unless the user gave one."""
    names = (*_UNLESS_GIVEN, "forbid", "words")
    before = _without_lost_files(AuditSettings.parse({n: its_settings.get(n) for n in names}), earlier)
    # The earlier texts vouch for these spellings, so they are inserted even if the present ones lack them.
    held = [
        one.word
        for entry in earlier.reliance
        if entry.named and entry.rows and folded(entry.word) in map(folded, before.forbid)
        for one in [entry, *entry.spellings]
    ]
    return settings.updated(
        **{name: getattr(before, name) for name in _left_out(_UNLESS_GIVEN, settings)},
        forbid=list(dict.fromkeys([*settings.forbid, *before.forbid])),
        words=list(dict.fromkeys([*settings.words, *before.words, *held])),
        interactions=settings.interactions or earlier.searched_interactions,
    )


def _left_out(names: Iterable[str], settings: AuditSettings) -> list[str]:
    return [name for name in names if getattr(settings, name) == AuditSettings.model_fields[name].default]


def _without_lost_files(settings: AuditSettings, audit: Audit) -> AuditSettings:
    """An audit's folder may have come from another machine."""

    def is_lost(name: str) -> bool:
        return not os.path.exists(os.path.expanduser(name))

    if len(settings.swap) == 1 and not settings.swap[0].startswith("@") and is_lost(settings.swap[0]):
        settings = settings.updated(swap=[swap.word for swap in audit.swaps])
    if settings.vocabulary and is_lost(settings.vocabulary):
        settings = settings.updated(vocabulary=None)
    return settings
