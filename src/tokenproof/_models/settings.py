"""The options for opening and reading a model."""

from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator

from tokenproof._base.options import Call, ClassNames, PathName, Settings, option, source
from tokenproof._data.settings import DATA_HELP, DataSettings, DataSource
from tokenproof._models.address import Address, require_address

ProblemType = Literal["single_label_classification", "multi_label_classification", "regression"]
Precision = Literal["auto", "fp32", "bf16"]
Unit = Literal["word", "token", "sentence"]
Pool = Literal["sum", "mean"]

NETWORKS = ("attention-only", "cnn", "lstm", "lstm-attention")
MODEL_HELP = "A folder, or a hub name, which may end in @revision."
ANY_MODEL_HELP = f"{MODEL_HELP} Or module:name, for a function or other object of your own."


class MachineSettings(Settings):
    section = "Model"

    device: str = option("auto", "auto, cpu or cuda. auto takes CUDA when it is present.", decides=False)
    precision: Precision = option("auto", "auto takes bf16 where the hardware has it and it does no harm.")


class ModelSettings(MachineSettings):
    section = "Model"

    batch_size: int | None = option(None, "The most rows per pass.", ge=1, decides=False)
    max_length: int | None = option(None, "Read at most this many tokens of each row.", ge=1)
    problem_type: ProblemType | None = option(None, "How to read the logits, if the model does not say.")
    classes: ClassNames = option(
        [], "Names for LABEL_0, LABEL_1... in that order, separated by commas.", common=True
    )
    parse_special_tokens: bool = option(False, 'Read a typed "[SEP]" as that token, and not as text.')

    def for_measuring(self) -> Self:
        """In fp32 unless bf16 was asked for, because ranks and searches turn on small differences."""
        return self.updated(precision="fp32") if self.precision == "auto" else self


class ReadingSettings(ModelSettings):
    """For the commands that take any classifier."""

    section = "Model"

    task: Literal["answer"] | None = option(
        None, "answer: trace each statement of a language model's answer to its context.", common=True
    )
    prompt: str | None = option(
        None,
        "Ask a language model this, with {text} in the text's place. Its answers are --classes. "
        "For --task answer, it holds {context} and {question}.",
    )
    label_words: ClassNames = option(
        [], "With --prompt, the word that stands for each class, if not its name."
    )
    endpoint: Annotated[
        str | None, AfterValidator(lambda given: given if given is None else Address.of(given))
    ] = option(
        None,
        "Send --prompt to this server, which speaks OpenAI's chat protocol. MODEL is its name for the model.",
        check=require_address,
    )
    api_key_env: str | None = option(
        None,
        "The variable that holds the endpoint's key. Default: OPENAI_API_KEY, for OpenAI's address alone.",
        decides=False,
    )
    concurrency: int = option(8, "Calls to the endpoint at a time.", ge=1, le=256, decides=False)
    max_calls: int = option(
        250_000,
        "The most calls to a function or an endpoint in one run. Each text is one.",
        ge=1,
        decides=False,
    )
    samples: int | None = option(
        None,
        "Readings of each text for shapley and lime-style. Default: until its top words are settled.",
        ge=1,
        le=100_000,
    )


class StartSettings(ModelSettings, DataSettings):
    """Where a training starts from."""

    section = "Training"

    init: Literal["bert", "torch"] | None = option(
        None, "Whose way to draw the first weights of attention-only. Default: bert; paper: torch."
    )
    new_head: bool = option(False, "Replace the checkpoint's head by one for the data's labels.")
    embeddings: PathName = option(
        "google-bert/bert-base-uncased",
        "Where our networks get their embeddings: a checkpoint or, for cnn and the LSTMs, a file of vectors.",
    )


class TokenizerCall(Call):
    tokenizer: Any = source("The tokenizer of a live transformers model.", default=None)


class AnyModelCall(TokenizerCall):
    model: Any = source(ANY_MODEL_HELP, kind="any model", kw_only=False)
    data: DataSource = source(DATA_HELP, kind="data", kw_only=False)


class NetworkCall(TokenizerCall):
    model: Any = source(MODEL_HELP, kind="model", kw_only=False)
    data: DataSource = source(DATA_HELP, kind="data", kw_only=False)
