"""The options of `perturb`, and those that every attack shares."""

from typing import Any, Literal

from tokenproof._attribution.settings import METHOD_HELP, MethodSettings, known_method
from tokenproof._base.options import NameOrObject, Names, NamesOrObjects, Settings, one_of, option, source
from tokenproof._cluster.settings import ClusterSettings
from tokenproof._data.settings import DataSettings
from tokenproof._models.settings import AnyModelCall, ReadingSettings

SEARCHES = ("tef", "ra", "ri", "rs", "beam", "universal")
CONSTRAINTS = ("stop-words", "names", "article", "part-of-speech", "similarity", "entailment")
JUDGES = ("similarity", "perplexity")
SYNONYM_SOURCES = ("mlm", "counter-fitted")
FROM_TEXTS = "texts"
"""The source of "synonyms" that needs no model: idle words give way to others from the same texts."""


class AttackSettings(Settings):
    section = "Rewording"

    budget: float = option(0.25, "The largest share of a text's words to replace.", gt=0, le=1)
    synonyms: NameOrObject = option(
        "mlm",
        "mlm, counter-fitted, a table of synonyms or a file of word vectors.",
        kind="file",
        builtin=(*SYNONYM_SOURCES, FROM_TEXTS),
    )
    constraints: NamesOrObjects = option(
        ["default"],
        f"default, none, or any of {', '.join(CONSTRAINTS)}.",
        check=one_of("constraint", ("default", "none", *CONSTRAINTS)),
    )


class PerturbSettings(AttackSettings, ClusterSettings, ReadingSettings, DataSettings, MethodSettings):
    method: str | None = option(None, METHOD_HELP, common=True, check=known_method)
    search: NameOrObject = option(
        "tef",
        "tef, beam (stronger and slower), the baselines ra, ri and rs, or universal.",
        common=True,
        check=one_of("search", SEARCHES),
    )
    against: Names = option(
        ["ra"], "Other searches to run for comparison, or none.", check=one_of("search", (*SEARCHES, "none"))
    )
    transfer: Names = option(
        [], "Other methods under which to score the rewordings that were found.", check=known_method
    )
    judges: Names = option(
        [],
        "similarity, perplexity or none. Default: both, if they load and the run needs torch anyway.",
        check=one_of("judge", (*JUDGES, "none")),
    )
    candidates: int = option(15, "The most synonyms to try for a word.", ge=1)
    beam_width: int = option(4, "Rewordings that the search beam keeps at each step.", ge=1)
    tagger: Literal["hanta", "spacy"] = option("hanta", "What finds the parts of speech.")
    min_similarity: float = option(0.8, "The floor of the constraint similarity.", ge=-1, le=1)
    min_word_similarity: float | None = option(
        None,
        "The least cosine of a word and its synonym. Default: 0.5 for vectors, 0.7 for mlm.",
        ge=-1,
        le=1,
    )
    masked_model: str = option("distilbert/distilbert-base-uncased", "The model that proposes words for mlm.")
    encoder: str = option("sentence-transformers/all-MiniLM-L6-v2", "The model that measures similarity.")
    nli_model: str = option("cross-encoder/nli-MiniLM2-L6-H768", "The model that judges entailment.")
    language_model: str = option("openai-community/gpt2", "The model that measures perplexity.")


class PerturbCall(AnyModelCall, PerturbSettings):
    command = "perturb"
    also_common = ("budget", "synonyms")

    transfer_model: Any = source(
        "Another model on which to score the rewordings that were found.", default=None, kind="any model"
    )
