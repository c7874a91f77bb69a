"""What `explain` returns."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Any, overload

from tokenproof._results.tables import TableRow, frame_of
from tokenproof._results.views import drawn

if TYPE_CHECKING:
    from pandas import DataFrame

FEATURE_COLUMNS = ("row", "id", "method", "prediction", "target", "segment", "start", "end", "word", "score")


@dataclass(frozen=True, slots=True)
class Feature:
    """A word or token. `text` is the characters from `start` to `end` of the text, or of the pair."""

    text: str
    start: int
    end: int
    score: float
    segment: int = 0
    error: float | None = None
    """For shapley and lime-style, the standard error that sampling leaves in the score."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Explanation:
    """One row's answer, and a score for each of its words or tokens."""

    row: int
    text: str
    pair: str | None
    method: str
    prediction: str
    """The class with the highest logit. A yes/no head may give "not X", and a regression gives its name."""
    probability: float | None
    """Of the prediction. None for a regression head."""
    target: str
    """The explained class."""
    output: float
    """The explained log-odds, logit or raw output."""
    truncated: bool
    precision: str
    features: tuple[Feature, ...]
    labels: tuple[str, ...] | None = None
    """For a multi-label head, every label whose probability is above one half."""
    completeness_error: float | None = None
    """For ig, how far the sum of all tokens' scores is from f(text) − f(baseline)."""
    steps: int | None = None
    baseline: str | None = None
    id: str | None = None
    """From the `id_column`."""

    def to_dict(self) -> dict[str, Any]:
        """The line that the command writes: fields that do not apply are left out."""
        record = {
            name: value for name, value in asdict(self).items() if value is not None or name == "probability"
        }
        record["features"] = list(record["features"])
        if self.labels is not None:
            record["labels"] = list(self.labels)
        for feature in record["features"]:
            if self.pair is None:
                del feature["segment"]
            if feature["error"] is None:
                del feature["error"]
        return record

    def to_frame(self) -> "DataFrame":
        return Explanations((self,)).to_frame()

    def _records(self) -> Iterator[TableRow]:
        shared = self.row, self.id, self.method, self.prediction, self.target
        for feature in self.features:
            cells = (*shared, feature.segment, feature.start, feature.end, feature.text, feature.score)
            yield dict(zip(FEATURE_COLUMNS, cells, strict=True))

    def _repr_html_(self) -> str:
        return Explanations((self,))._repr_html_()


@dataclass(frozen=True)
class Explanations(Sequence[Explanation]):
    """One explanation per row, in the order of the data."""

    rows: tuple[Explanation, ...]

    @overload
    def __getitem__(self, index: int) -> Explanation: ...
    @overload
    def __getitem__(self, index: slice) -> "Explanations": ...
    def __getitem__(self, index: int | slice) -> "Explanation | Explanations":
        return Explanations(self.rows[index]) if isinstance(index, slice) else self.rows[index]

    def __iter__(self) -> Iterator[Explanation]:
        return iter(self.rows)

    def __len__(self) -> int:
        return len(self.rows)

    def to_frame(self) -> "DataFrame":
        """A row for each word or token."""
        return frame_of(FEATURE_COLUMNS, (record for row in self.rows for record in row._records()))

    def _repr_html_(self) -> str:
        return drawn("explanations_view", self.rows)
