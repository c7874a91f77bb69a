"""The options of `explain`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

from tokenproof._attribution.settings import METHOD_HELP, METHODS, SELF, MethodSettings
from tokenproof._base.options import OR_OBJECT, Column, Converted, Function, OutPath, one_of, option, source
from tokenproof._cluster.settings import ClusterSettings
from tokenproof._data.settings import DATA_HELP, DataSettings, DataSource, IdSettings, Wanted
from tokenproof._models.settings import ANY_MODEL_HELP, Pool, ReadingSettings, TokenizerCall, Unit

SOURCES = "sources"
"""The default method for the statements of an answer."""


class ExplainSettings(ClusterSettings, ReadingSettings, IdSettings, DataSettings, MethodSettings):
    method: Annotated[Converted[str | Function | None, str | None], OR_OBJECT] = option(
        None,
        f"{METHOD_HELP} Or {SELF}, to ask a chat model, or module:name, for an explainer of your own. "
        f"For --task answer, the default is {SOURCES}.",
        common=True,
        check=one_of("method", (*METHODS, SELF, SOURCES)),
    )
    reasons_column: Column = option(None, "Column of the model's logged reasons, in place of a method.")
    prove: bool = option(
        False, "Find the words that change or keep each answer, and judge the method by them.", common=True
    )
    unit: Unit | None = option(
        None, "What gets a score. Default: word, or sentence for --task answer.", common=True
    )
    pool: Pool = option("sum", "How a word's score is made from its pieces.")
    target: Converted[str | int, str] = option(
        "predicted", "The class to explain: predicted, label, or its name or index.", common=True
    )

    @property
    def wanted(self) -> Wanted:
        return Wanted(
            labels=self.target == "label",
            id_column=self.id_column,
            reasons_column=self.reasons_column,
            answers=self.task == "answer",
        )

    @property
    def scored_unit(self) -> Unit:
        return self.unit or ("sentence" if self.task == "answer" else "word")


class ExplainCall(TokenizerCall, ExplainSettings):
    command = "explain"

    model: Any = source(ANY_MODEL_HELP, kind="any model", kw_only=False)
    data: DataSource | None = source(DATA_HELP, default=None, kind="data", kw_only=False)
    text: Sequence[Any] | None = source(
        "A text to explain. Repeat it for several.", default=None, kind="texts", common=True
    )
    pair: Sequence[str] | None = source(
        "The second text of a pair, one per --text.", default=None, kind="texts"
    )
    out: OutPath = option(None, "A .jsonl, .csv or .html file.", common=True, stored=False)

    @property
    def finished(self) -> Path | None:
        return self.out
