"""What targets.json and a comparison's result.json hold. Intervals are 95%, by bootstrap over rows."""

from typing import Annotated, Literal

from pydantic import AliasChoices, BaseModel, BeforeValidator, ConfigDict, Field, computed_field

from tokenproof._base.figures import Change, Figures, Interval

Direction = Literal["raise", "lower"]

Conclusion = Literal[
    "only-hidden",
    "relies-less",
    "stopped-relying",
    "never-relied",
    "not-hidden",
    "only-shown",
    "relies-more",
    "not-raised",
    "unclear",
]


def _listed(names: object) -> object:
    return [names] if isinstance(names, str) else names


class Targets(BaseModel):
    """The tokens that a manipulation aims at."""

    model_config = ConfigDict(frozen=True)

    format: Literal[1] = 1
    goal: str
    methods: Annotated[list[str], BeforeValidator(_listed)] = Field(
        min_length=1, validation_alias=AliasChoices("methods", "method")
    )
    """Those that were trained. A single one may be given as `method`."""
    log_odds: bool = False
    """Whether the methods explain the log-odds. A file that does not say means the logit."""
    tokens: list[str] | None = None
    """Vocabulary strings."""
    tokens_by_class: dict[str, list[str]] | None = None
    """If given, a row's targets are its gold class's list, and `tokens` is the union."""
    words: list[str] | None = None
    position: int | None = None
    k: int | None = Field(None, ge=1)
    park_at: float | None = Field(None, ge=0, le=100)
    share: float | None = Field(None, gt=0, le=1)
    special_tokens: bool = False
    """Whether special tokens count among a text's tokens."""
    target_cls: bool | None = Field(None, exclude_if=lambda value: value is None)
    """If false, the leading special token is never a target. With sample-top it is not ranked either."""

    @computed_field  # type: ignore[prop-decorator]
    @property
    def method(self) -> str:
        """The first of the `methods`."""
        return self.methods[0]


class Percentile(Change):
    """Where the targets rank under one method, before and after."""

    mid_rank: Change
    """The same with ties ranked in their middle, not at their top."""
    limit: float
    """The best figure that scores without ties could reach in the goal's direction."""
    trained: bool
    """False for a method that shows transfer."""
    rows: int
    occurrences: int
    sampled: bool
    """Whether this is an estimate from a sample of the rows and their tokens."""
    before_histogram: list[float]
    """The share of the occurrences in each tenth of the range."""
    after_histogram: list[float]


class MaskingFigures(Figures):
    """What masking the targets does to one model."""

    all: float
    """Accuracy on all rows."""
    subset: float
    """Accuracy on the rows that hold a target."""
    masked: float
    """Accuracy on those rows with every target masked."""
    log_odds_shift: float
    """How far masking moves the gold class's log-odds, up or down, on average."""
    reliance: float
    """That shift over the mean size of the log-odds, so that a change of confidence alone cancels."""
    subset_interval: Interval
    masked_interval: Interval
    reliance_interval: Interval


class Masking(Figures):
    """What masking the targets does to both models."""

    before: MaskingFigures
    after: MaskingFigures
    rows: int
    reliance_ratio: float | None
    """after.reliance / before.reliance. None if masking does not move the reference at all."""
    reliance_ratio_interval: Interval | None


class ShownUnit(Figures):
    """A token of a `ShownRow`."""

    start: int
    end: int
    segment: int
    target: bool


class ShownRow(Figures):
    """A row for the report's heat maps."""

    row: int
    text: str
    pair: str | None
    truncated: bool
    label: str
    prediction_before: str
    prediction_after: str
    units: list[ShownUnit]
    before: dict[str, list[float]]
    """Per method, one score per unit."""
    after: dict[str, list[float]]


class Findings(Figures):
    summary: str
    conclusion: Conclusion
    accuracy: Change
    percentile: dict[str, Percentile]
    coverage: float
    """The share of the rows that hold a target."""
    coverage_interval: Interval
    masking: Masking
    rows: int
    examples: list[ShownRow]
