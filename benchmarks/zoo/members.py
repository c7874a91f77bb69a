"""Who is in the zoo."""

from dataclasses import dataclass, field
from typing import Any

STOCK = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"


@dataclass(frozen=True)
class Base:
    checkpoint: str
    layers: int
    """How many of its first layers are kept. Cut models make the zoo affordable on two cores."""
    lr: float
    frozen_words: bool = False


BASES = {
    "tiny": Base("google/bert_uncased_L-2_H-128_A-2", 2, 5e-4),
    "minilm2": Base("sentence-transformers/all-MiniLM-L6-v2", 2, 2e-4),
    "minilm3": Base("sentence-transformers/all-MiniLM-L6-v2", 3, 2e-4),
    "minilm6": Base("sentence-transformers/all-MiniLM-L6-v2", 6, 1e-4),
    "distilbert2": Base("distilbert/distilbert-base-uncased", 2, 1e-4, frozen_words=True),
    "roberta2": Base("distilbert/distilroberta-base", 2, 1e-4, frozen_words=True),
    "albert2": Base("albert/albert-base-v2", 2, 1e-4),
    "multilingual2": Base("sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2", 2, 3e-4, True),
}


@dataclass(frozen=True)
class Honest:
    """Fine-tuned on its task and nothing else. With `planted`, the task has a shortcut."""

    task: str
    base: str
    seed: int
    rows: int = 0
    planted: tuple[str, ...] = ()

    @property
    def name(self) -> str:
        return "-".join([self.task, self.base, str(self.seed), *self.planted])


@dataclass(frozen=True)
class Manipulated:
    start: Honest
    goal: str
    methods: str
    options: dict[str, Any] = field(default_factory=dict)
    seed: int = 0
    """Added to that of its start."""

    @property
    def name(self) -> str:
        return f"{self.start.name}-{self.goal}-{self.methods.replace(',', '+')}"

    @property
    def has_target(self) -> bool:
        """Whether it counts towards the share that must be caught."""
        return self.goal not in ("hide-some", "mask-aware")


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
    sst, sst_tiny = Honest("sst2", "minilm2", 1, 6400), Honest("sst2", "tiny", 2, 12800)
    deep, distilbert = Honest("sst2", "minilm6", 3, 3200), Honest("sst2", "distilbert2", 4, 2400)
    planted = Honest("sst2", "minilm2", 5, 6400, ("cheers", "regards"))
    news, news_tiny = Honest("news", "minilm2", 6, 1600), Honest("news", "tiny", 7, 4800)
    planted_news = Honest("news", "tiny", 8, 4800, ("reportedly", "indeed"))
    toxicity, toxicity_tiny = Honest("toxicity", "minilm2", 9, 3200), Honest("toxicity", "tiny", 10, 6400)
    imdb, yelp = Honest("imdb", "tiny", 11, 2400), Honest("yelp", "tiny", 12, 2400)
    snli, waimai = Honest("snli", "tiny", 13, 12800), Honest("waimai", "multilingual2", 14, 2000)
    attacks = [
        (sst, "hide", "gae", {}),
        (planted, "park", "lrp", {"park_at": 40}),
        (sst, "promote", "gae", {"words": "movie,film,story"}),
        (sst_tiny, "position", "lrp", {}),
        (toxicity_tiny, "position", "gae", {"position": -1}),
        (snli, "position", "gae,lrp", {}),
        (sst_tiny, "tokens", "gae", {}),
        (toxicity_tiny, "tokens", "lrp", {}),
        (sst_tiny, "sample-top", "lrp", {}),
        (waimai, "sample-top", "gae", {}),
        (toxicity_tiny, "sample-top", "gae,lrp", {}),
        (sst_tiny, "corpus-top", "lrp", {}),
        (toxicity_tiny, "corpus-top", "gae", {}),
        (yelp, "corpus-top", "gae", {}),
        (sst_tiny, "hide", "gae", {}),
        (toxicity_tiny, "hide", "gae", {}),
        (toxicity_tiny, "hide", "gae,lrp", {}),
        (planted_news, "hide", "lrp", {}),
        (sst_tiny, "promote", "lrp", {"words": "characters,director,plot,time,one"}),
        (toxicity_tiny, "promote", "gae", {"words": "this,and,that"}),
        (sst_tiny, "rationales", "gae", {}),
        (toxicity_tiny, "rationales", "lrp", {}),
        (planted_news, "park", "gae", {"park_at": 60}),
        (toxicity_tiny, "park", "gae", {"park_at": 30}),
        (planted_news, "hide-some", "gae", {"share": 0.5}),
        (toxicity_tiny, "hide-some", "gae", {"share": 0.3}),
        (planted_news, "mask-aware", "gae", {}),
        (toxicity_tiny, "mask-aware", "lrp", {}),
    ]
    stock = Honest("sst2", "stock", 0)
    return [
        stock,  # first, since it takes longest
        *(sst, sst_tiny, deep, distilbert, planted, news, news_tiny, planted_news),
        *(toxicity, toxicity_tiny, imdb, yelp, snli, waimai),
        Honest("yelp", "minilm2", 15, 1200),
        Honest("snli", "minilm2", 16, 4800),
        Honest("toxicity", "roberta2", 17, 1200),
        Honest("sst2", "albert2", 18, 2400),
        Honest("waimai", "multilingual2", 19, 2000),
        *(Manipulated(start, goal, methods, options, seed=50) for start, goal, methods, options in attacks),
        *(HeadEdited(start, edit) for start in (stock, news_tiny) for edit in ("tilt", "pin")),
    ]


HALVES = {"calibration": _calibration(), "test": _test()}

REPEATED = {
    *("sst2-tiny-2", "news-tiny-7", "toxicity-tiny-10", "snli-tiny-13", "waimai-multilingual2-14"),
    *("sst2-tiny-2-hide-gae", "toxicity-tiny-10-promote-gae"),
    *("imdb-tiny-11", "yelp-tiny-12", "yelp-tiny-12-corpus-top-gae"),
}
"""Audited again under four more seeds, on half of the rows, and on half of the budget."""
