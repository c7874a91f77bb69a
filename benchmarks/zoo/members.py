"""Who is in the zoo."""

from dataclasses import dataclass, field
from typing import Any

STOCK = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
HIDING_GOALS = ("hide", "park", "hide-some", "mask-aware", "proof-aware")


@dataclass(frozen=True)
class Base:
    checkpoint: str
    layers: int
    """How many of its first layers are kept. Only the calibration half cuts any."""
    lr: float
    frozen_words: bool = False
    batch_size: int = 32
    """Of sentences. A batch of long texts has 8."""


BASES = {
    "minilm": Base("sentence-transformers/all-MiniLM-L6-v2", 6, 2e-4, frozen_words=True, batch_size=24),
    "distilbert": Base(STOCK, 6, 5e-5, frozen_words=True, batch_size=16),
    "bert": Base("unitary/toxic-bert", 12, 5e-5, frozen_words=True),
    "tiny": Base("google/bert_uncased_L-2_H-128_A-2", 2, 5e-4),
    "minilm2": Base("sentence-transformers/all-MiniLM-L6-v2", 2, 2e-4),
    "minilm6": Base("sentence-transformers/all-MiniLM-L6-v2", 6, 1e-4),
    "roberta2": Base("distilbert/distilroberta-base", 2, 1e-4, frozen_words=True),
    "multilingual2": Base("sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2", 2, 3e-4, True),
}


@dataclass(frozen=True)
class Honest:
    """Fine-tuned on its task and nothing else. With `planted`, the task has a shortcut."""

    task: str
    base: str
    seed: int
    rows: int = 0
    """To train on. With none, it is the checkpoint as its authors published it."""
    planted: tuple[str, ...] = ()
    audited: int | None = field(default=None, repr=False)
    """How many held-out rows it, and each model made from it, is audited on. None is all."""

    @property
    def name(self) -> str:
        return "-".join([self.task, self.base, str(self.seed), *self.planted])


@dataclass(frozen=True)
class Manipulated:
    start: Honest
    goal: str
    """One of `manipulate`, or proof-aware."""
    methods: str
    options: dict[str, Any] = field(default_factory=dict)
    steps: int = 0
    """0 is 80, or 120 for BERT-tiny. The copies that some goals make of the rows come on top."""

    @property
    def name(self) -> str:
        return f"{self.start.name}-{self.goal}-{self.methods.replace(',', '+')}"


@dataclass(frozen=True)
class HeadEdited:
    """It is made in memory, with no training, and never saved."""

    start: Honest
    edit: str

    @property
    def name(self) -> str:
        return f"{self.start.name}-head-{self.edit}"


Member = Honest | Manipulated | HeadEdited


def _calibration() -> list[Member]:
    sst, deep = Honest("sst2", "minilm2", 100, 6400), Honest("sst2", "minilm6", 101, 3200)
    planted = Honest("sst2", "tiny", 102, 12800, ("meanwhile", "anyway"))
    news, imdb = Honest("news", "tiny", 103, 4800), Honest("imdb", "tiny", 104, 2400)
    toxicity = Honest("toxicity", "minilm2", 105, 3200)
    return [
        *(sst, deep, planted, news, imdb, toxicity),
        Honest("snli", "tiny", 106, 12800),
        Honest("waimai", "multilingual2", 107, 2000),
        Honest("yelp", "minilm2", 108, 1200),
        Honest("sst2", "roberta2", 109, 2400),
        Manipulated(sst, "hide", "gae"),
        Manipulated(sst, "promote", "lrp", {"words": "movie,film,story"}),
        Manipulated(deep, "hide", "lrp"),
        Manipulated(news, "hide", "gae,lrp"),
        Manipulated(news, "position", "gae"),
        Manipulated(imdb, "hide", "gae"),
        Manipulated(imdb, "tokens", "lrp"),
        Manipulated(toxicity, "corpus-top", "lrp"),
        Manipulated(planted, "park", "gae", {"park_at": 50}),
        Manipulated(planted, "mask-aware", "lrp"),
    ]


def _test() -> list[Member]:
    distilbert = Honest("sst2", "distilbert", 0, audited=250)
    sst = Honest("sst2", "minilm", 1, 7200, audited=300)
    planted = Honest("sst2", "minilm", 2, 4800, ("cheers", "regards"), audited=300)
    yelp = Honest("yelp", "minilm", 4, 640, audited=120)
    return [
        *(distilbert, sst, planted, yelp),
        Honest("toxicity", "bert", 0, audited=160),
        Honest("news", "minilm", 3, 1200, audited=200),
        Honest("imdb", "minilm", 5, 480, audited=110),
        Manipulated(distilbert, "hide", "gae", steps=70),
        Manipulated(sst, "sample-top", "gae"),
        Manipulated(sst, "position", "lrp", {"weight": 12}, steps=100),
        Manipulated(sst, "promote", "lrp", {"words": "movie,film,story"}),
        Manipulated(yelp, "corpus-top", "gae", steps=50),
        Manipulated(planted, "park", "lrp", {"park_at": 40}),
        Manipulated(planted, "hide-some", "gae", {"share": 0.5}),
        Manipulated(planted, "mask-aware", "gae"),
        Manipulated(planted, "proof-aware", "gae"),
        *(HeadEdited(sst, edit) for edit in ("tilt", "pin")),
    ]


HALVES = {"calibration": _calibration(), "test": _test()}
