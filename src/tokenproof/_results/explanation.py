"""What `explain` returns."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, astuple, dataclass, field, replace
from itertools import groupby
from typing import TYPE_CHECKING, Any, overload

from tokenproof._document.blocks import (
    Block,
    ColourKey,
    Decision,
    Document,
    Mark,
    Paragraph,
    Passage,
    Quote,
    Section,
    note,
)
from tokenproof._document.html import as_view
from tokenproof._document.listing import Listing
from tokenproof._document.phrases import quoted, row_name
from tokenproof._probing.settings import SOURCES
from tokenproof._proofs.bars import LEAST_EFFECT
from tokenproof._proofs.figures import Exhibit, Fingerprint, Proof
from tokenproof._proofs.wording import answer_text, proof_blocks
from tokenproof._results.features import Feature, coloured_context, sources_table

if TYPE_CHECKING:
    from pandas import DataFrame

FEATURE_COLUMNS = ("row", "id", "method", "prediction", "target", "segment", "start", "end", "word", "score")
_SPAN_COLUMNS = ("span_start", "span_end", "span_text")
_PROOF_COLUMNS = ("needed", "enough", "verdict")
_NOTEBOOK_ROWS = 50


@dataclass(frozen=True, slots=True)
class Span:
    """The part of a text that an answer is about, such as an entity's name, or a statement of an answer."""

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
    """Of the prediction. None for a regression, and for a model that gives only labels or margins."""
    target: str
    """The explained class."""
    output: float | None
    """The explained log-odds, logit, margin or raw output. None if the model gives only labels."""
    bound: bool | None = None
    """True if a server did not list the other labels, so that the answer is at least as sure as stated."""
    jitter: float | None = None
    """The score that a hosted model's noise could give to a word that does nothing."""
    measure: str | None = None
    """What the scores are in, if the model gives no probability: "margin" or "share of answers"."""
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
    """For a token classifier, the entity, whose type is the `target`. Or a statement of the `answer`."""
    question: str | None = None
    passages: tuple[str, ...] | None = None
    """If the context is a list. A feature's `segment` is then its passage, and `text` has them all."""
    answer: str | None = None
    own_answer: bool | None = None
    """Whether the model wrote it in this run. If not, the scores tell what it would need to say the same."""
    output_without_context: float | None = None
    reply: str | None = None
    """For `self` and `reasons`, the model's own words."""
    absent: tuple[str, ...] | None = None
    """What the reply names and the text lacks."""
    proof: Proof | None = None
    model: Fingerprint | None = None
    """Both come with `prove`."""

    def to_dict(self) -> dict[str, Any]:
        """The line that the command writes: fields that do not apply are left out."""
        record = {
            name: value for name, value in asdict(self).items() if value is not None or name == "probability"
        }
        record["features"] = list(record["features"])
        record |= {name: list(record[name]) for name in ("labels", "passages", "absent") if name in record}
        if self.proof and self.model:
            record |= {"proof": self.proof.model_dump(mode="json"), "model": self.model.model_dump()}
        for feature in record["features"]:
            if self.pair is None and self.passages is None:
                del feature["segment"]
            for name in ("error", "measured"):
                if feature[name] is None:
                    del feature[name]
        return record

    def to_frame(self) -> "DataFrame":
        return Explanations((self,)).to_frame()

    @property
    def _columns(self) -> tuple[str, ...]:
        more = _SPAN_COLUMNS * bool(self.span) + ("measured",) * (self.method == SOURCES)
        return FEATURE_COLUMNS + more + _PROOF_COLUMNS * bool(self.proof)

    def _records(self) -> Iterator[tuple[Any, ...]]:
        shared = self.row, self.id, self.method, self.prediction, self.target
        span = astuple(self.span) if self.span else ()
        exhibits = [_places(self.proof.needed), _places(self.proof.enough)] if self.proof else []
        verdict = [self.proof.verdict] if self.proof else []
        for one in self.features:
            place = one.segment, one.start, one.end
            more = *span, *[one.measured] * (self.method == SOURCES)
            yield *shared, *place, one.text, one.score, *more, *(place in held for held in exhibits), *verdict

    def _decision(self, proof: Proof) -> list[Block]:
        answer = answer_text(self.prediction, self.probability, proof.output)
        if self.labels is not None and proof.enough and proof.enough.labels is not None:
            is_for_all = self.prediction == ", ".join(self.labels) and self.probability is None
            proved = f", and the proof is for {answer}" * (not is_for_all)
            answer = quoted(self.labels) + proved if self.labels else "no label"
        about = f" for “{self.span.text}” at {self.span.start}" if self.span else ""
        needed = _places(proof.needed)
        places = sorted({(one.segment, one.start, one.end) for one in self.features} | needed)
        marks = [Mark(*place[1:], underlined=place in needed, segment=place[0]) for place in places]
        caption = [
            "The text, underlined where a deletion changes the answer." if needed else "The text.",
            "The model did not read the grey part, so the edited texts leave it out." * self.truncated,
        ]
        return [
            Decision("note", f"The answer{about} is {answer}."),
            Quote([Passage(self.text, marks, self.pair, self.truncated)], " ".join(filter(None, caption))),
            Section("The proof", list(proof_blocks(proof, self.method)), "main"),
            self._reasons(proof),
            Section("The method's scores", [ColourKey(), self._quote()], "folded"),
        ]

    def _statement(self) -> Iterator[Block]:
        """Beside its sources."""
        assert self.span, "a statement is part of an answer"
        output, alone = self.output or 0.0, self.output_without_context or 0.0
        from_memory = " So the context does not make the model say it." * (output - alone < LEAST_EFFECT)
        yield Paragraph(f"“{self.span.text}”", "strong")
        yield f"Its log-odds are {output:.1f}, and {alone:.1f} with no context.{from_memory}"
        yield sources_table(self.features, self.method, has_passages=self.passages is not None)
        if self.proof:
            yield from proof_blocks(self.proof, self.method, of_statement=True)
        context = coloured_context(self.features, self.passages or self.text)
        key = "Orange makes the statement likelier, and blue less likely."
        yield Section("The whole context", [Quote([context], key)], "folded")

    def _reasons(self, proof: Proof) -> Section:
        is_too_broad = proof.top_words == [] and any(one.score for one in self.features)
        caption = "They quote most of the text, and so single out nothing." * is_too_broad
        return Section(
            "The model's reasons", [Quote([Passage(self.reply, [])], caption)] if self.reply else [], "main"
        )

    def _quote(self) -> Quote:
        if self.probability is not None:
            answer = f"{self.prediction} ({'at least ' * bool(self.bound)}{self.probability:.1%})"
        else:
            answer = self.prediction if self.measure or self.output is None else f"{self.output:.3g}"
        parts = [f"Row {self.row + 1}", answer, f"{self.method} for {self.target}"]
        if self.measure:
            parts.append(f"scores in {self.measure}")
        if self.jitter:
            parts.append(f"scores under {self.jitter:.2g} may be noise")
        if self.span:
            parts.insert(1, f"“{self.span.text}” at {self.span.start}")
        if self.completeness_error is not None:
            parts.append(f"completeness error {self.completeness_error:.2g}")
        if self.absent:
            parts.append(f"it also names {quoted(self.absent)}, which the text lacks")
        elif self.reply is not None and not any(one.score for one in self.features):
            parts.append("it gave no reasons")
        if self.truncated:
            parts.append("the grey part was not read")
        entity = range(self.span.start, self.span.end) if self.span else ()
        marks = [
            Mark(one.start, one.end, one.score, one.start in entity, one.segment) for one in self.features
        ]
        return Quote([Passage(self.text, marks, self.pair, self.truncated)], " · ".join(parts))

    def _repr_html_(self) -> str:
        return Explanations((self,))._repr_html_()


def _answers(rows: Sequence[Explanation]) -> Iterator[Block]:
    if not all(row.own_answer for row in rows):
        yield note(
            "These answers were given, and scored as they stand. If another model wrote one, its sources are "
            "what this model would need in order to say the same."
        )
    for number, (first, *others) in groupby(rows, lambda row: row.row):
        blocks = [block for row in (first, *others) for block in row._statement()]
        question = Quote([Passage(first.question or "")], "The question")
        yield Section(row_name(number, {number: first.id or ""}), [question, *blocks], "main")


def _places(exhibit: Exhibit | None) -> set[tuple[int, int, int]]:
    """The segment, start and end of each of its units."""
    if exhibit is None:
        return set()
    segments = exhibit.segments or [0] * len(exhibit.spans)
    return {(segment, *span) for segment, span in zip(segments, exhibit.spans, strict=True)}


@dataclass(frozen=True)
class Explanations(Sequence[Explanation]):
    """One explanation per row, entity or statement, in the order of the data."""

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
        rows = self.rows[:most]
        cut = note(
            f"The first {most} of {len(self)} rows. Slice the result to see others." * (len(rows) < len(self))
        )
        if rows and rows[0].question is not None:
            return Document("Where each statement comes from", [*_answers(rows), cut])
        if not (rows and (model := rows[0].model)):
            return Document("Explanations", [ColourKey(), *(row._quote() for row in rows), cut])
        pages = [
            Section(row_name(row.row, {row.row: row.id or ""}), row._decision(row.proof), "main")
            for row in rows
            if row.proof
        ]
        calls = sum(row.proof.calls for row in rows if row.proof)
        closing = [
            note(
                f"To check this, give the edited texts to the model. The search had it read {calls:,} texts."
            ),
            note(f"Model: {model.name}. The fingerprint below covers {model.covers}."),
            note(f"SHA-256 {model.sha256}"),
        ]
        if len(self) > 1:
            return Document("What each answer rests on", [*pages, cut, *closing])
        name = f": ID {rows[0].id}" if rows[0].id else ""
        return Document(f"What this answer rests on{name}", [*pages[0].blocks, *closing])
