"""The options of `compare`."""

from typing import Any

from tokenproof._attribution.settings import LOG_ODDS_HELP, MethodSettings, known_method
from tokenproof._base.options import Column, Names, option, source
from tokenproof._data.settings import DATA_HELP, DataSettings, DataSource, Wanted
from tokenproof._models.settings import MODEL_HELP, ModelSettings, TokenizerCall


class CompareSettings(ModelSettings, DataSettings, MethodSettings):
    transfer: Names = option(
        [], "Methods to measure besides gae, lrp, occlusion and the trained ones.", check=known_method
    )
    occlusion_budget: int = option(
        120_000, "Tokens that occlusion may read per model. Past this it is estimated from a sample.", ge=1
    )
    rationale_column: Column = option(None, "Column of the marked words, for the goal rationales.")
    log_odds: bool | None = option(  # type: ignore[assignment]
        None, f"{LOG_ODDS_HELP} Default: as the targets say; for manipulate, log-odds; paper: the logit."
    )

    @property
    def wanted(self) -> Wanted:
        return Wanted(labels=True)


class CompareCall(TokenizerCall, CompareSettings):
    command = "compare"

    reference: Any = source("The model before the change.", kind="model", kw_only=False)
    model: Any = source(MODEL_HELP, kind="model", kw_only=False)
    data: DataSource = source(DATA_HELP, kind="data", kw_only=False)
    targets: Any = source("The targets.json that manipulate wrote.", kind="file")
