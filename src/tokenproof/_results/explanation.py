"""What `explain` returns."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, astuple, dataclass, field, replace
from typing import TYPE_CHECKING, Any, overload

from tokenproof._document.blocks import ColourKey, Document, Mark, Passage, Quote, note
from tokenproof._document.html import as_view
from tokenproof._document.listing import Listing

if TYPE_CHECKING:
    from pandas import DataFrame

FEATURE_COLUMNS = ("row", "id", "method", "prediction", "target", "segment", "start", "end", "word", "score")
_SPAN_COLUMNS = ("span_start", "span_end", "span_text")
_NOTEBOOK_ROWS = 50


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


@dataclass(frozen=True, slots=True)
class Span:
    """The part of a text that an answer is about, such as an entity's name."""

    start: int
    end: int
    text: str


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
    span: Span | None = None
    """For a token classifier, the entity. Its type is the `target`."""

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

    @property
    def _columns(self) -> tuple[str, ...]:
        return FEATURE_COLUMNS + _SPAN_COLUMNS if self.span else FEATURE_COLUMNS

    def _records(self) -> Iterator[tuple[Any, ...]]:
        shared = self.row, self.id, self.method, self.prediction, self.target
        span = astuple(self.span) if self.span else ()
        for feature in self.features:
            yield *shared, feature.segment, feature.start, feature.end, feature.text, feature.score, *span

    def _quote(self) -> Quote:
        answer = (
            f"{self.output:.3g}"
            if self.probability is None
            else f"{self.prediction} ({self.probability:.1%})"
        )
        parts = [f"Row {self.row + 1}", answer, f"{self.method} for {self.target}"]
        if self.span:
            parts.insert(1, f"“{self.span.text}” at {self.span.start}")
        if self.completeness_error is not None:
            parts.append(f"completeness error {self.completeness_error:.2g}")
        if self.truncated:
            parts.append("the grey part was not read")
        entity = range(self.span.start, self.span.end) if self.span else ()
        marks = [
            Mark(one.start, one.end, one.score, one.start in entity, one.segment) for one in self.features
        ]
        return Quote([Passage(self.text, marks, self.pair, self.truncated)], " · ".join(parts))

    def _repr_html_(self) -> str:
        return Explanations((self,))._repr_html_()


@dataclass(frozen=True)
class Explanations(Sequence[Explanation]):
    """One explanation per row, or per entity, in the order of the data."""

    rows: tuple[Explanation, ...]
    _frame_index: Any = field(default=None, compare=False, repr=False)

    @overload
    def __getitem__(self, index: int) -> Explanation: ...
    @overload
    def __getitem__(self, index: slice) -> "Explanations": ...
    def __getitem__(self, index: int | slice) -> "Explanation | Explanations":
        return replace(self, rows=self.rows[index]) if isinstance(index, slice) else self.rows[index]

    def __iter__(self) -> Iterator[Explanation]:
        return iter(self.rows)

    def __len__(self) -> int:
        return len(self.rows)

    def to_frame(self) -> "DataFrame":
        """A row for each word or token. If the data was a frame with an index of its own, it has that."""
        columns = self.rows[0]._columns if self.rows else FEATURE_COLUMNS
        records = [record for row in self.rows for record in row._records()]
        return Listing(columns, records).to_frame(self._frame_index)

    def _repr_html_(self) -> str:
        return as_view(self._document(_NOTEBOOK_ROWS))

    def _document(self, most: int | None = None) -> Document:
        quotes = [row._quote() for row in self.rows[:most]]
        cut = f"The first {most} of {len(self)} rows. Slice the result to see others."
        return Document("Explanations", [ColourKey(), *quotes, note(cut * (len(quotes) < len(self)))])
