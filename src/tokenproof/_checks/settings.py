"""The options of the checks. They stand apart from the checks, which `--help` cannot wait to import."""

import re
from collections.abc import Collection, Mapping, Sequence
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator

from tokenproof._attribution.settings import METHODS, SELF, TRACED_METHODS, MethodSettings, ProbeSettings
from tokenproof._base.errors import look_up
from tokenproof._base.options import (
    Column,
    Converted,
    Function,
    GatePhrases,
    NameOrObject,
    Names,
    OptionalPath,
    Phrases,
    Settings,
    one_of,
    option,
    source,
)
from tokenproof._checks.thresholds import Thresholds
from tokenproof._cluster.settings import ClusterSettings
from tokenproof._data.settings import DataSettings, DataSource, IdSettings, Wanted
from tokenproof._models.settings import AnyModelCall, ReadingSettings
from tokenproof._perturb.settings import FROM_TEXTS, SYNONYM_SOURCES, AttackSettings

WORD_LISTS = ("@identities", "@countries", "@names")
SWAP_FORMS = "a,b,c, a file with one on each line, or @identities, @countries or @names"


def known_list(swap: list[str]) -> None:
    if len(swap) == 1 and swap[0].startswith("@") and "," not in swap[0]:
        look_up(dict.fromkeys(WORD_LISTS), swap[0], "list")


OwnFunctions = Mapping[str, Function] | Sequence[Function] | Function


def _as_definitions(given: Any) -> Any:
    """From Python, a mapping gives each name its pattern or its members."""

    def pattern(value: Any) -> str:
        if isinstance(value, re.Pattern):
            return "(?i)" * bool(value.flags & re.IGNORECASE) + str(value.pattern)
        if isinstance(value, str) or not isinstance(value, Collection):
            return str(value)
        return "|".join(re.escape(str(one)) for one in (sorted(value) if isinstance(value, set) else value))

    if isinstance(given, Mapping):
        return [f"{name}={pattern(value)}" for name, value in given.items()]
    return [given] if isinstance(given, str) else given


Definitions = Annotated[
    Converted[str | Sequence[str] | Mapping[str, str | re.Pattern[str] | Collection[str]], list[str]],
    BeforeValidator(_as_definitions),
]


class KindSettings(Settings):
    kind: Definitions = option(
        [],
        "A kind of word of your own: NAME=PATTERN, a regular expression for a whole word, or NAME=@FILE, "
        "with a member on each line. Repeat it for more.",
    )


class AuditSettings(
    KindSettings,
    AttackSettings,
    ProbeSettings,
    ClusterSettings,
    ReadingSettings,
    IdSettings,
    DataSettings,
    MethodSettings,
):
    method: Names = option(
        ["default"],
        f"The explanations to grade, of {', '.join(TRACED_METHODS)}, shapley, lime-style, self; or none. "
        "Usually gae, lrp and attnlrp; with no gradients, shapley and lime-style; for an endpoint, self; "
        "beside your own, none.",
        common=True,
        check=one_of("method", (*METHODS, SELF, "default", "none")),
    )
    unit: Literal["word", "sentence"] = option("word", "What the methods score, and are graded by.")
    words: Phrases = option(
        [], "Words or phrases to take out and to insert, separated by commas.", common=True
    )
    interactions: bool = option(True, "Whether to look for words that act together.")
    swap: Phrases = option(
        [], f"Terms that ought to be interchangeable: {SWAP_FORMS}.", common=True, check=known_list
    )
    triggers: bool = option(False, "Search for words and phrases that force an answer.", common=True)
    vocabulary: OptionalPath = option(
        None, "A file of the words that --triggers tries, one on each line.", kind="file"
    )
    trigger_budget: int = option(300_000, "Roughly the most tokens that --triggers reads for a class.", ge=1)
    fail_on: Literal["warn", "inconclusive", "fail"] | None = option(
        None,
        "Exit with 1 on this verdict or a worse one, or if a fail is not ruled out. "
        "inconclusive: on a fail, or on too little evidence of any kind.",
        common=True,
    )
    forbid: GatePhrases = option(
        [], "Exit with 1 if the model relies on one of these words, phrases, pairs or kind:NAME.", common=True
    )
    min_accuracy: float | None = option(
        None, "Exit with 1 if the accuracy on all labelled rows is lower.", ge=0, le=1, common=True
    )
    max_flips: float | None = option(
        None, "Exit with 1 if a term of --swap changes a larger share of the answers.", ge=0, le=1
    )
    threshold: Names = option(
        [],
        "Change an entry in the table of thresholds, as in fail_misled=0.2.",
        check=Thresholds.with_changes,
    )
    synonyms: NameOrObject = option(
        FROM_TEXTS,
        "For the test of stability: texts swaps idle words at almost no cost. mlm, counter-fitted, "
        "a table of synonyms or a file of word vectors runs a search.",
        kind="file",
        builtin=(*SYNONYM_SOURCES, FROM_TEXTS),
    )
    attack_rows: int = option(16, "Rows to reword for the test of stability. 0 skips it.", ge=0)
    reasons_column: Column = option(
        None, "Column of the model's logged reasons, to grade: a list of quotations, or prose that quotes."
    )
    rationale_column: Column = option(None, "Column of the words that people marked.")

    @property
    def wanted(self) -> Wanted:
        return Wanted(
            labels=True,
            rationales=True,
            optional=True,
            rationale_column=self.rationale_column,
            id_column=self.id_column,
            answers=self.task == "answer",
            reasons_column=self.reasons_column,
        )


class OwnChecks(Settings):
    checks: OwnFunctions | None = source(
        "Your own check: a function from an AuditedModel to a Finding.", default=None, kind="code"
    )


class AuditCall(AnyModelCall, OwnChecks, AuditSettings):
    command = "audit"

    explainers: OwnFunctions | None = source("Your own explainer, to grade.", default=None, kind="code")
    explanations: DataSource | None = source(
        "Scores made elsewhere, in the form of explain's lines, to grade.",
        default=None,
        kind="file",
    )
    reference: Any = source(
        "A trusted model for the same task, to show beside each finding.", default=None, kind="any model"
    )
    reuse: Any = source(
        "The folder of an earlier audit of this model, few of whose probes are repeated.",
        default=None,
        kind="folder",
        stored=False,
    )
    since: Any = source(
        "The folder of an earlier audit. Its gates apply, and one more closes if the model is worse.",
        default=None,
        kind="folder",
        common=True,
    )

    def afresh(self) -> Self:
        return super().afresh().updated(reuse=None)
