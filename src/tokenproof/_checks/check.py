"""What a check is: one kind of finding, with all that an audit needs to know of it.

Only `plan` and `limits` see the model. The rest read stored facts, so they serve a loaded result too.
"""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Generic, Literal, NamedTuple, TypeVar

from pydantic import Field

from tokenproof._base.figures import Figures
from tokenproof._checks.comparison import Comparison, KeptAnswers, News
from tokenproof._checks.inquiry import Inquiry, Subject
from tokenproof._checks.settings import AuditSettings
from tokenproof._checks.thresholds import Thresholds
from tokenproof._data.examples import Examples
from tokenproof._document.blocks import Block
from tokenproof._document.listing import Listing
from tokenproof._models.head import Measure
from tokenproof._probing.texts import Text

Verdict = Literal["pass", "warn", "fail"]
SEVERITY: tuple[Verdict, ...] = ("pass", "warn", "fail")
EXAMPLE_COLUMNS = "list subject method row id text usual_answer answer"


class Nouns(NamedTuple):
    """What a report calls the things that are graded, and those in which they can mislead."""

    explanations: str = "explanations"
    texts: str = "texts"


_NOUNS = {None: Nouns(), "answer": Nouns("citations", "statements")}


class AuditFacts(Figures):
    """The fields of result.json that any check may read. Each check adds its own, with empty defaults."""

    task: Literal["answer"] | None = Field(default=None, exclude_if=lambda value: value is None)
    verdict: Verdict = "warn"
    measure: Measure = Field(default="log-odds", exclude_if=lambda value: value == "log-odds")
    """Of every effect, fall and rise. It is something else if the model gives no probability."""
    noise: float = Field(default=0, exclude_if=lambda value: not value)
    """The share of the calls in which the model strayed from its usual label for a text."""
    least_effect: float | None = None
    """The effect from which a word counts on this model."""
    thresholds: Thresholds | None = None
    baseline: KeptAnswers | None = Field(default=None, repr=False)
    not_run: dict[str, str] = {}
    """The error that stopped each check that did not finish."""
    ids: dict[int, str] = {}
    """The `id_column` of each row that is quoted."""

    @property
    def nouns(self) -> Nouns:
        return _NOUNS[self.task]


F = TypeVar("F", bound=AuditFacts)


class Gate(Figures):
    """A condition for CI. It opens only on evidence, so one that could not be tested is closed."""

    name: str
    """fail-on, forbid, min-accuracy, max-flips, since, or the name of a user's check."""
    closed: bool
    reason: str
    words: list[str] = []
    """The words and terms that closed it."""


class Ruling(NamedTuple):
    closed: bool
    reason: str
    words: Sequence[str] = ()


@dataclass(frozen=True)
class GateRule(Generic[F]):
    option: str | None
    """It sets the gate, and names it. With none, the gate is always set and has its check's name."""
    ruling: Callable[[F, Any], Ruling | None]
    """From the findings and the option's value."""
    tests_words: bool = False
    """Then it answers for the whole file, and `limit` does not narrow where words are sought."""

    def is_set(self, settings: AuditSettings) -> bool:
        return self.option is None or getattr(settings, self.option) not in (None, [])


class Opinion(NamedTuple):
    """A check's part in the verdict."""

    verdict: Verdict
    text: str
    """Sentences, of which the first is not yet capitalised."""


def _nothing(*_: object) -> Any:
    return {}


@dataclass(frozen=True)
class Plan(Generic[F]):
    """How a check will measure, and the most that this takes of a model whose calls are counted."""

    measure: Callable[[Inquiry], F]
    calls: Callable[[Sequence[Text]], int] = lambda _: 0
    """However few of these texts are audited."""
    calls_per_text: int = 0
    probing: float = 0
    """Further probes of each text, as a share of those of the search for cues."""
    watched: Sequence[str] = ()
    """The words on which a gate rests. Stored answers about them are asked for again."""


@dataclass(frozen=True, kw_only=True)
class Check(Generic[F]):
    name: str
    findings: type[F]
    tasks: Collection[str | None] = (None,)
    """The values of the option `task` that it serves. With none, a model gives each target a class."""
    reads: Collection[str] | None = None
    """The audit's options and thresholds that it takes, if not all. What no check takes is refused."""
    plan: Callable[[Subject], Plan[F] | None]
    """None if the check was not asked for. It refuses what this model cannot be tested for."""
    validate: Callable[[AuditSettings, Examples], object] = _nothing
    """Refuses what can be refused before a model is read."""
    gate: GateRule[F] | None = None
    opinion: Callable[[F], Opinion | None] = lambda _: None
    limits: Callable[[F, Inquiry], Iterable[str]] = _nothing
    """What the audit cannot rule out, also if this check was not asked for."""
    section: Callable[[F], Iterable[Block]] = _nothing
    """Its part of every report. Bare blocks are grounds of the decision, and sections the evidence."""
    listings: Callable[[F], Mapping[str, Listing]] = _nothing
    """For data frames and CSV, by name. Those of several checks that share a name are joined."""

    carried: Callable[[F, Mapping[str, Any], AuditSettings], Mapping[str, Any]] = _nothing
    """The options that `since` takes over from an earlier audit's findings and settings."""
    words: Callable[[F], Iterable[str]] = _nothing
    """Those whose strength alone `since` compares."""
    news: Callable[[Comparison[F]], Iterable[News | str]] = _nothing
    """What has changed for the worse. A plain sentence closes no gate, and says what was compared."""

    @property
    def gate_name(self) -> str:
        return self.gate.option.replace("_", "-") if self.gate and self.gate.option else self.name


def worst(verdicts: Iterable[Verdict]) -> Verdict:
    return max(verdicts, key=SEVERITY.index)


def unless_given(earlier: Mapping[str, Any], settings: AuditSettings, *names: str) -> dict[str, Any]:
    """The earlier values of those of these options that the user left out."""
    fields = type(settings).model_fields
    left_out = (name for name in names if getattr(settings, name) == fields[name].default)
    return {name: earlier[name] for name in left_out if earlier.get(name) is not None}


def example_listing(audit: AuditFacts, name: str, examples: Iterable[tuple[str, Any]]) -> Listing:
    """Edited texts, each after its subject. `name` is that of the list which they illustrate."""
    rows = (
        (name, subject, None, one.row, audit.ids.get(one.row), one.text, one.usual_answer, one.answer)
        for subject, one in examples
    )
    return Listing.of(EXAMPLE_COLUMNS, rows)
