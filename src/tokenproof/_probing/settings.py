"""The options of `explain`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

from tokenproof._attribution.settings import METHOD_HELP, MethodSettings, known_method
from tokenproof._base.options import OR_OBJECT, Converted, Function, OutPath, option, source
from tokenproof._cluster.settings import ClusterSettings
from tokenproof._data.settings import DATA_HELP, DataSettings, DataSource, IdSettings, Wanted
from tokenproof._models.settings import ANY_MODEL_HELP, Pool, ReadingSettings, TokenizerCall, Unit


class ExplainSettings(ClusterSettings, ReadingSettings, IdSettings, DataSettings, MethodSettings):
    method: Annotated[Converted[str | Function | None, str | None], OR_OBJECT] = option(
        None, f"{METHOD_HELP} Or module:name, for an explainer of your own.", common=True, check=known_method
    )
    prove: bool = option(
        False, "Find the words that change or keep each answer, and judge the method by them.", common=True
    )
    unit: Unit = option("word", "What gets a score.", common=True)
    pool: Pool = option("sum", "How a word's score is made from its pieces.")
    target: Converted[str | int, str] = option(
        "predicted", "The class to explain: predicted, label, or its name or index.", common=True
    )

    @property
    def wanted(self) -> Wanted:
        return Wanted(labels=self.target == "label", id_column=self.id_column)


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
