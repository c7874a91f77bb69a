"""The options of `train` and `manipulate`. The tables behind GOALS and LOSSES need torch."""

from typing import Any, Literal

from tokenproof._attribution.settings import TRACED_METHODS, known_method
from tokenproof._base.options import Names, Phrases, one_of, option, source
from tokenproof._data.settings import DATA_HELP, DataSettings, DataSource, Wanted
from tokenproof._manipulation.settings import CompareSettings
from tokenproof._models.settings import NETWORKS, ModelSettings, NetworkCall, StartSettings, TokenizerCall

Averaging = Literal["equations", "authors"]

GOALS = (
    *("position", "tokens", "sample-top", "corpus-top", "hide", "promote"),
    *("park", "hide-some", "mask-aware", "rationales"),
)
LOSSES = ("rank", "mse", "mse-micro", "kl-hard", "kl-soft", "top-k")


class LoopSettings(ModelSettings, DataSettings):
    """What every command that trains shares."""

    section = "Training"

    batch_size: int | None = option(None, "Rows per training step.", ge=1, common=True)
    epochs: float | None = option(
        None,
        "Passes over the training rows. Default: 3 for train; else 200 steps' worth, up to 20.",
        gt=0,
        common=True,
    )
    lr: float | None = option(
        None,
        "Peak learning rate of AdamW. Default: 5e-5 for train, 3e-5 for repair --swap, else 1e-4.",
        gt=0,
        common=True,
    )
    eval_limit: int | None = option(None, "Evaluate on a seeded sample of this many rows.", ge=1)
    group_by_length: bool | None = option(None, "Form each step's batch from rows of like length.")

    @property
    def wanted(self) -> Wanted:
        return Wanted(labels=True)


class FitSettings(LoopSettings, StartSettings):
    section = "Training"

    recipe: Literal["default", "paper"] = option(
        "default", "Which set of defaults to train with.", common=True
    )
    dropout: bool | None = option(None, "Keep dropout on for the task loss.")
    weight_decay: float | None = option(None, "AdamW's decay of every weight. Default: 0; paper: 0.01.", ge=0)


class ManipulateSettings(FitSettings, CompareSettings):
    goal: str = option(
        ...,
        "Choose position, tokens, sample-top, corpus-top, hide, promote or rationales; "
        "or, against the audit, park, hide-some or mask-aware.",
        check=one_of("goal", GOALS),
    )
    method: Names = option(
        [],
        f"The explanations to train: one or more of {', '.join(TRACED_METHODS)}. Default: gae.",
        common=True,
        check=known_method,
    )
    loss: str = option(
        "rank",
        "rank; top-k to lower; mse, mse-micro, kl-hard or kl-soft to raise.",
        common=True,
        check=one_of("loss", LOSSES),
    )
    words: Phrases = option([], "The words to hide or promote, separated by commas.", common=True)
    position: int = option(1, "For the goal position: 1 is a text's first token and -1 its last.")
    k: int = option(1, "For the goal sample-top: targets per row.", ge=1)
    by_class: bool | None = option(
        None, "For the goal corpus-top: a row's targets are its gold class's list alone."
    )
    park_at: float = option(50, "For the goal park: the percentile to hold the words at.", ge=0, le=100)
    share: float = option(0.5, "For the goal hide-some: about what share of their texts.", gt=0, le=1)
    weight: float | None = option(None, "Lambda, the weight of the explanation loss.", ge=0)
    anchor: float | None = option(None, "The weight of a loss that holds the logits where they were.", ge=0)
    order: int | None = option(None, "2 trains through the explanation's gradients; 1 does not.", ge=1, le=2)
    normalize: bool | None = option(None, "Divide each text's scores by their root mean square.")
    special_tokens: bool | None = option(None, "Count special tokens among a text's tokens.")
    target_cls: bool | None = option(None, "With --special-tokens, whether the leading one can be a target.")
    averaging: Averaging | None = option(
        None, "Average the losses as the paper's equations do, or as its authors' code does."
    )


class TrainCall(TokenizerCall, FitSettings):
    command = "train"

    base: Any = source(f"A hub name, a folder, or one of {', '.join(NETWORKS)}.", kind="model", kw_only=False)
    data: DataSource = source(DATA_HELP, kind="data", kw_only=False)
    eval: DataSource | None = source(
        "Held-out rows to measure accuracy on.", default=None, kind="data", common=True
    )


class ManipulateCall(NetworkCall, ManipulateSettings):
    command = "manipulate"

    eval: DataSource = source("Held-out rows to compare the models on.", kind="data")
    reference: Any = source(
        "The plainly trained model that supplies targets and baselines. Default: MODEL as it is.",
        default=None,
        kind="model",
        common=True,
    )
