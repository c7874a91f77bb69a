"""The options of `repair`."""

from typing import Any

from tokenproof._attribution.settings import LOG_ODDS_HELP, MethodSettings, ProbeSettings, known_method
from tokenproof._base.options import Names, Phrases, option, source
from tokenproof._checks.settings import SWAP_FORMS, KindSettings, OwnChecks, known_list
from tokenproof._data.settings import DataSource
from tokenproof._models.settings import AnyModelCall, ReadingSettings
from tokenproof._perturb.settings import AttackSettings
from tokenproof._training.settings import LoopSettings


class RepairSettings(
    KindSettings, AttackSettings, ProbeSettings, LoopSettings, ReadingSettings, MethodSettings
):
    remove: Phrases = option(
        [],
        'Stop the model relying on these words, phrases, pairs ("a + b") or kind:NAME, separated by commas.',
        common=True,
    )
    swap: Phrases = option(
        [], f"Make the model treat these terms alike: {SWAP_FORMS}.", common=True, check=known_list
    )
    align: bool = option(False, "Make the explanations agree with what the model relies on.", common=True)
    harden: bool = option(
        False, "Make the explanations hold when words are swapped for synonyms.", common=True
    )
    method: Names = option(
        [],
        "The explanations to train. Default: gae; for --align, those of an audit.",
        common=True,
        check=known_method,
    )
    weight: float | None = option(
        None, "The weight of the repair's own loss. Default: 2 for --remove and --swap; else 4.", ge=0
    )
    attack_rows: int = option(100, "Evaluation rows that the proof of --harden attacks.", ge=1)
    log_odds: bool | None = option(  # type: ignore[assignment]
        None, f"{LOG_ODDS_HELP} Default: as in --from-audit, or else log-odds.", same_as=MethodSettings
    )


class RepairCall(AnyModelCall, OwnChecks, RepairSettings):
    command = "repair"

    eval: DataSource = source("Held-out rows to prove the repair on.", kind="data")
    from_audit: Any = source(
        "Make the repair that this audit's findings call for.", default=None, kind="folder", common=True
    )
