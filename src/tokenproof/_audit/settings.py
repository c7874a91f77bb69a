"""The options of `audit`."""

from collections.abc import Mapping
from typing import Any, Literal, Self

from tokenproof._attribution.settings import (
    TRACED_METHODS,
    MethodSettings,
    ProbeSettings,
    known_method,
)
from tokenproof._audit.thresholds import Thresholds
from tokenproof._base.options import (
    Column,
    Function,
    GatePhrases,
    NameOrObject,
    Names,
    OptionalPath,
    Phrases,
    option,
    source,
)
from tokenproof._cluster.settings import ClusterSettings
from tokenproof._data.settings import DataSettings, GivenData, IdSettings, Wanted
from tokenproof._models.settings import (
    AnyModelCall,
    ReadingSettings,
)
from tokenproof._perturb.settings import FROM_TEXTS, SYNONYM_SOURCES, AttackSettings
from tokenproof._shortcuts.settings import SWAP_FORMS, known_list


class AuditSettings(
    AttackSettings, ProbeSettings, ClusterSettings, ReadingSettings, IdSettings, DataSettings, MethodSettings
):
    method: Names = option(
        [],
        f"The explanations to audit, of {', '.join(TRACED_METHODS)}, shapley, lime-style. "
        "Default: gae, lrp and attnlrp; with no gradients, the last two.",
        common=True,
        check=known_method,
    )
    words: Phrases = option(
        [], "Words or phrases to take out and to insert, separated by commas.", common=True
    )
    interactions: bool = option(True, "Whether to look for words that act together.")
    swap: Phrases = option(
        [], f"Terms that ought to be interchangeable: {SWAP_FORMS}.", common=True, check=known_list
    )
    triggers: bool = option(False, "Search the vocabulary for words that force an answer.", common=True)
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
        [], "Exit with 1 if the model relies on one of these words, phrases or pairs.", common=True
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
    rationale_column: Column = option(None, "Column of the words that people marked.")

    @property
    def wanted(self) -> Wanted:
        return Wanted(
            labels=True,
            rationales=True,
            optional=True,
            rationale_column=self.rationale_column,
            id_column=self.id_column,
        )


class AuditCall(AnyModelCall, AuditSettings):
    command = "audit"

    explainers: Mapping[str, Function] | None = source(
        "Your own explainers, by name, to grade.", default=None
    )
    explanations: GivenData | None = source(
        "Scores made elsewhere, in the form of explain's lines, to grade beside ours.",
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
