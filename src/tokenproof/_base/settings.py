"""Every option, typed once. These classes drive the Python calls, the command line and result.json.

Nothing heavy is imported here, so that `tokenproof --help` answers at once.
"""

import os
import re
from collections.abc import Iterable, Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from tokenproof._base.choices import TRACED_METHODS
from tokenproof._base.errors import InputError

ProblemType = Literal["single_label_classification", "multi_label_classification", "regression"]
Precision = Literal["auto", "fp32", "bf16"]
Unit = Literal["word", "token"]
Pool = Literal["sum", "mean"]
PathStart = Literal["zero", "mask", "pad"]
Averaging = Literal["equations", "authors"]

_SWAP_FORMS = "a,b,c, a file with one on each line, or @identities, @countries or @names"
_BARE_COMMA = re.compile(r",(?! |(?<=\d,)\d{3})")
_ID_HELP = "Column of your own names for the rows, which the results then carry."
_LOG_ODDS_HELP = "Explain the class's log-odds, or else its logit, which can change while no answer does."
_METHODS = ", ".join(TRACED_METHODS)
_METHOD_HELP = (
    f"{_METHODS}, occlusion, shapley or lime-style. Default: gae, or else ig if it works, or else occlusion."
)


def _split_names(value: Any) -> Any:
    """Accept "a,b" and ["a", "b"] alike."""
    parts = [value] if isinstance(value, str) else value
    if not isinstance(parts, list | tuple) or not all(isinstance(part, str) for part in parts):
        return value
    return _distinct(name for part in parts for name in part.split(","))


def _split_class_names(value: Any) -> Any:
    """In a list of several, "Sci, Tech" and "1,000 or more" are each one name."""
    if not isinstance(value, list | tuple) or len(value) < 2 or not all(isinstance(x, str) for x in value):
        return _split_names(value)
    return _distinct(name for item in value for name in _BARE_COMMA.split(item))


def _listed(value: Any) -> Any:
    return [value] if isinstance(value, str) else value


def _distinct(names: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(filter(None, map(str.strip, names))))


def _filled(items: list[str]) -> list[str]:
    return _distinct(item for item in items if item.replace(",", "").strip())


def _not_blank(items: list[str]) -> list[str]:
    """An unset variable in a CI script must not take a gate away."""
    if items and not _filled(items):
        raise ValueError("it names no word")
    return _filled(items)


Names = Annotated[list[str], BeforeValidator(_split_names)]
ClassNames = Annotated[list[str], BeforeValidator(_split_class_names)]
Phrases = Annotated[list[str], BeforeValidator(_listed), AfterValidator(_filled)]
"""Free text. Whether a comma parts two of them is settled once the data has been read."""


def _plain(value: Any) -> Any:
    return os.fspath(value) if isinstance(value, os.PathLike) else value


def _option(default: Any, description: str, **bounds: Any) -> Any:
    return Field(default, description=description, **bounds)


class Settings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, coerce_numbers_to_str=True)

    @classmethod
    def parse(cls, options: Mapping[str, Any]) -> Self:
        try:
            return cls(**{name: _plain(value) for name, value in options.items() if value is not None})
        except ValidationError as error:
            problem = error.errors()[0]
            name = str(problem["loc"][0])
            flag = "--" + name.replace("_", "-")
            if problem["type"] == "extra_forbidden":
                message = f"Unknown option {name!r}. Choose from: {', '.join(cls.model_fields)}."
            elif problem["type"] == "missing":
                message = f"{flag} is required. {cls.model_fields[name].description}"
            else:
                message = f"{flag} cannot be {problem['input']!r}. {problem['msg']}."
            raise InputError(message) from None

    def updated(self, **values: Any) -> Self:
        return self.model_copy(update=values)

    def with_defaults(self, **defaults: Any) -> Self:
        """Fill in the options that the user left open."""
        return self.updated(
            **{name: value for name, value in defaults.items() if getattr(self, name) is None}
        )


class DataSettings(Settings):
    text_column: str | None = _option(None, "Column of the texts. The usual names are found unasked.")
    pair_column: str | None = _option(None, "Column of the second text of each pair.")
    label_column: str | None = _option(None, "Column of the labels.")
    header: bool = _option(True, "Whether a table names its columns. If not, they are called 1, 2, 3...")
    header_line: int | None = _option(
        None, "The line that names the columns, if titles stand above it.", ge=1
    )
    sheet: str | None = _option(None, "The name of the sheet to read, if a workbook has several.")
    encoding: str | None = _option(
        None, "A file's encoding, such as cp1252, if the one that is found is wrong."
    )
    limit: int | None = _option(None, "Use a seeded sample of this many rows, kept in file order.", ge=1)
    seed: int = _option(0, "Seed of every random choice.", ge=0, lt=2**32)


class MachineSettings(Settings):
    device: str = _option("auto", "auto, cpu or cuda. auto takes CUDA when it is present.")
    precision: Precision = _option("auto", "auto takes bf16 where the hardware has it and it does no harm.")


class ModelSettings(MachineSettings):
    batch_size: int | None = _option(None, "Rows per training step; otherwise the most rows per pass.", ge=1)
    max_length: int | None = _option(None, "Read at most this many tokens of each row.", ge=1)
    problem_type: ProblemType | None = _option(None, "How to read the logits, if the model does not say.")
    classes: ClassNames = _option([], "Names for LABEL_0, LABEL_1... in that order, separated by commas.")
    parse_special_tokens: bool = _option(False, 'Read a typed "[SEP]" as that token, and not as text.')

    def for_measuring(self) -> Self:
        """In fp32 unless bf16 was asked for, because ranks and searches turn on small differences."""
        return self.updated(precision="fp32") if self.precision == "auto" else self


class ReadingSettings(ModelSettings):
    """For the commands that take any classifier."""

    prompt: str | None = _option(
        None, "Ask a language model this, with {text} in the text's place. Its answers are --classes."
    )
    label_words: ClassNames = _option(
        [], "With --prompt, the word that stands for each class, if not its name."
    )
    max_calls: int = _option(250_000, "The most texts that a function may be asked about in one run.", ge=1)
    samples: int | None = _option(
        None,
        "Readings of each text for shapley and lime-style. Default: until its top words are settled.",
        ge=1,
        le=100_000,
    )


class MethodSettings(Settings):
    steps: int = _option(
        64, "Gauss-Legendre points for ig; with --tolerance, the most points.", ge=1, le=4096
    )
    tolerance: float | None = _option(
        None,
        "Give ig points where its path bends, until it is complete to this share, such as 0.01.",
        gt=0,
        lt=1,
    )
    baseline: PathStart | None = _option(
        None, "Where the path of ig starts. Default: zero, or the mask token if the model ignores scale."
    )
    log_odds: bool = _option(True, _LOG_ODDS_HELP)


class ClusterSettings(Settings):
    ray: bool = _option(False, "Share the work among worker processes on this machine, through Ray.")
    ray_address: str | None = _option(None, "Share the work on the Ray cluster at this address.")
    worker_cpus: int | None = _option(None, "CPUs for each of Ray's workers. Default: up to 4.", ge=1)


class _ExplainOptions(Settings):
    method: str | None = _option(None, _METHOD_HELP)
    unit: Unit = _option("word", "What gets a score.")
    pool: Pool = _option("sum", "How a word's score is made from its pieces.")
    target: str = _option("predicted", "The class to explain: predicted, label, or its name or index.")
    id_column: str | None = _option(None, _ID_HELP)


class _LoopOptions(Settings):
    epochs: float | None = _option(
        None, "Passes over the training rows. Default: 3 for train; else 200 steps' worth, up to 20.", gt=0
    )
    lr: float | None = _option(
        None, "Peak learning rate of AdamW. Default: 5e-5 for train, 3e-5 for repair --swap, else 1e-4.", gt=0
    )
    eval_limit: int | None = _option(None, "Evaluate on a seeded sample of this many rows.", ge=1)
    group_by_length: bool | None = _option(None, "Form each step's batch from rows of like length.")


class _FitOptions(Settings):
    recipe: Literal["default", "paper"] = _option("default", "Which set of defaults to train with.")
    dropout: bool | None = _option(None, "Keep dropout on for the task loss.")
    weight_decay: float | None = _option(
        None, "AdamW's decay of every weight. Default: 0; paper: 0.01.", ge=0
    )
    init: Literal["bert", "torch"] | None = _option(
        None, "Whose way to draw the first weights of attention-only. Default: bert; paper: torch."
    )
    new_head: bool = _option(False, "Replace the checkpoint's head by one for the data's labels.")
    embeddings: str = _option(
        "google-bert/bert-base-uncased",
        "Where our networks get their embeddings: a checkpoint or, for cnn and the LSTMs, a file of vectors.",
    )


class _MeasureOptions(Settings):
    transfer: Names = _option([], "Methods to measure besides gae, lrp, occlusion and the trained ones.")
    occlusion_budget: int = _option(
        120_000, "Tokens that occlusion may read per model. Past this it is estimated from a sample.", ge=1
    )
    rationale_column: str | None = _option(None, "Column of the marked words, for the goal rationales.")


class _ManipulateOptions(Settings):
    goal: str = _option(
        ...,
        "Choose position, tokens, sample-top, corpus-top, hide, promote or rationales; "
        "or, against the audit, park, hide-some or mask-aware.",
    )
    method: Names = _option([], f"The explanations to train: one or more of {_METHODS}. Default: gae.")
    loss: str = _option("rank", "rank; top-k to lower; mse, mse-micro, kl-hard or kl-soft to raise.")
    words: Phrases = _option([], "The words to hide or promote, separated by commas.")
    position: int = _option(1, "For the goal position: 1 is a text's first token and -1 its last.")
    k: int = _option(1, "For the goal sample-top: targets per row.", ge=1)
    by_class: bool | None = _option(
        None, "For the goal corpus-top: a row's targets are its gold class's list alone."
    )
    park_at: float = _option(50, "For the goal park: the percentile to hold the words at.", ge=0, le=100)
    share: float = _option(0.5, "For the goal hide-some: about what share of their texts.", gt=0, le=1)
    weight: float | None = _option(None, "Lambda, the weight of the explanation loss.", ge=0)
    anchor: float | None = _option(None, "The weight of a loss that holds the logits where they were.", ge=0)
    order: int | None = _option(None, "2 trains through the explanation's gradients; 1 does not.", ge=1, le=2)
    normalize: bool | None = _option(None, "Divide each text's scores by their root mean square.")
    special_tokens: bool | None = _option(None, "Count special tokens among a text's tokens.")
    target_cls: bool | None = _option(None, "With --special-tokens, whether the leading one can be a target.")
    averaging: Averaging | None = _option(
        None, "Average the losses as the paper's equations do, or as its authors' code does."
    )


class _AttackOptions(Settings):
    budget: float = _option(0.25, "The largest share of a text's words to replace.", gt=0, le=1)
    synonyms: str = _option("mlm", "mlm, counter-fitted, a table of synonyms or a file of word vectors.")
    constraints: Names = _option(
        ["default"],
        "default, none, or any of stop-words, names, article, part-of-speech, similarity, entailment.",
    )


class _PerturbOptions(_AttackOptions):
    method: str | None = _option(None, _METHOD_HELP)
    search: str = _option(
        "tef", "tef, beam (stronger and slower), the baselines ra, ri and rs, or universal."
    )
    against: Names = _option(["ra"], "Other searches to run for comparison, or none.")
    transfer: Names = _option([], "Other methods under which to score the rewordings that were found.")
    judges: Names = _option([], "similarity, perplexity or none. Default: those whose models can be loaded.")
    candidates: int = _option(15, "The most synonyms to try for a word.", ge=1)
    beam_width: int = _option(4, "Rewordings that the search beam keeps at each step.", ge=1)
    tagger: Literal["hanta", "spacy"] = _option("hanta", "What finds the parts of speech.")
    min_similarity: float = _option(0.8, "The floor of the constraint similarity.", ge=-1, le=1)
    min_word_similarity: float | None = _option(
        None,
        "The least cosine of a word and its synonym. Default: 0.5 for vectors, 0.7 for mlm.",
        ge=-1,
        le=1,
    )
    masked_model: str = _option(
        "distilbert/distilbert-base-uncased", "The model that proposes words for mlm."
    )
    encoder: str = _option("sentence-transformers/all-MiniLM-L6-v2", "The model that measures similarity.")
    nli_model: str = _option("cross-encoder/nli-MiniLM2-L6-H768", "The model that judges entailment.")
    language_model: str = _option("openai-community/gpt2", "The model that measures perplexity.")


_OCCLUSION_BUDGET_HELP = "About how many tokens the probes may read. Past this, rows are sampled."
FROM_TEXTS = "texts"
"""The source of "synonyms" that needs no model: idle words give way to others from the same texts."""


class _AuditOptions(_AttackOptions):
    method: Names = _option(
        [],
        f"The explanations to audit, of {_METHODS}, shapley, lime-style. "
        "Default: gae, lrp and attnlrp; with no gradients, the last two.",
    )
    words: Phrases = _option([], "Words or phrases to take out and to insert, separated by commas.")
    interactions: bool = _option(True, "Whether to look for words that act together.")
    swap: Phrases = _option([], f"Terms that ought to be interchangeable: {_SWAP_FORMS}.")
    triggers: bool = _option(False, "Search the vocabulary for words that force an answer.")
    vocabulary: str | None = _option(None, "A file of the words that --triggers tries, one on each line.")
    trigger_budget: int = _option(300_000, "Roughly the most tokens that --triggers reads for a class.", ge=1)
    fail_on: Literal["warn", "inconclusive", "fail"] | None = _option(
        None,
        "Exit with 1 on this verdict or a worse one, or if a fail is not ruled out. "
        "inconclusive: on a fail, or on too little evidence of any kind.",
    )
    forbid: Annotated[list[str], BeforeValidator(_listed), AfterValidator(_not_blank)] = _option(
        [], "Exit with 1 if the model relies on one of these words, phrases or pairs."
    )
    min_accuracy: float | None = _option(
        None, "Exit with 1 if the accuracy on all labelled rows is lower.", ge=0, le=1
    )
    max_flips: float | None = _option(
        None, "Exit with 1 if a term of --swap changes a larger share of the answers.", ge=0, le=1
    )
    threshold: Names = _option([], "Change an entry in the table of thresholds, as in fail_misled=0.2.")
    synonyms: str = _option(
        FROM_TEXTS,
        "For the test of stability: texts swaps idle words at almost no cost. mlm, counter-fitted, "
        "a table of synonyms or a file of word vectors runs a search.",
    )
    occlusion_budget: int = _option(300_000, _OCCLUSION_BUDGET_HELP, ge=1)
    attack_rows: int = _option(16, "Rows to reword for the test of stability. 0 skips it.", ge=0)
    rationale_column: str | None = _option(None, "Column of the words that people marked.")
    id_column: str | None = _option(None, _ID_HELP)


class _RepairOptions(_AttackOptions):
    remove: Phrases = _option(
        [], 'Stop the model relying on these words, phrases or pairs ("a + b"), separated by commas.'
    )
    swap: Phrases = _option([], f"Make the model treat these terms alike: {_SWAP_FORMS}.")
    align: bool = _option(False, "Make the explanations agree with what the model relies on.")
    harden: bool = _option(False, "Make the explanations hold when words are swapped for synonyms.")
    method: Names = _option([], "The explanations to train. Default: gae; for --align, those of an audit.")
    weight: float | None = _option(
        None, "The weight of the repair's own loss. Default: 2 for --remove and --swap; else 4.", ge=0
    )
    occlusion_budget: int = _option(300_000, _OCCLUSION_BUDGET_HELP, ge=1)
    attack_rows: int = _option(100, "Evaluation rows that the proof of --harden attacks.", ge=1)


class _StudyOptions(Settings):
    size: Literal["small", "full"] = _option(
        "small", "small applies the study's `small` tables; full does not."
    )
    data_folder: str | None = _option(None, "Find data sets by name in this folder, and not on the hub.")
    cell_folder: str | None = _option(
        None, "Keep finished cells here, for studies to share. Default: in --out."
    )
    override: list[str] = _option(
        [], "Set a key in every grid that takes it, as in seed=0 or train.epochs=1."
    )
    only: list[str] = _option([], """Keep the cells with this value, as in seed=0 or 'data=["mr","yelp"]'.""")
    keep_models: bool = _option(False, "Keep the manipulated models, and not only the references.")
    dry_run: bool = _option(False, "List the cells and estimate their time. Nothing is written.")


class LoopSettings(ModelSettings, DataSettings, _LoopOptions):
    """What every command that trains shares."""


class FitSettings(LoopSettings, _FitOptions):
    """The options of `train`."""


class ExplainSettings(ClusterSettings, ReadingSettings, DataSettings, MethodSettings, _ExplainOptions):
    """The options of `explain`."""


class CompareSettings(ModelSettings, DataSettings, MethodSettings, _MeasureOptions):
    """The options of `compare`."""

    log_odds: bool | None = _option(  # type: ignore[assignment]
        None, f"{_LOG_ODDS_HELP} Default: as the targets say; for manipulate, log-odds; paper: the logit."
    )


class ManipulateSettings(CompareSettings, FitSettings, _ManipulateOptions):
    """The options of `manipulate`."""


class PerturbSettings(ClusterSettings, ReadingSettings, DataSettings, MethodSettings, _PerturbOptions):
    """The options of `perturb`."""


class AuditSettings(ClusterSettings, ReadingSettings, DataSettings, MethodSettings, _AuditOptions):
    """The options of `audit`."""


class RepairSettings(LoopSettings, MethodSettings, _RepairOptions):
    """The options of `repair`."""

    log_odds: bool | None = _option(  # type: ignore[assignment]
        None, f"{_LOG_ODDS_HELP} Default: as in --from-audit, or else log-odds."
    )


class StudySettings(ClusterSettings, MachineSettings, _StudyOptions):
    """The options of `study`."""
