"""What result.json holds for an audit. Percentiles are among the words of a word's own text.

A field that defaults to None is missing from the results of the first release.
"""

from typing import Any, Literal

from pydantic import Field, SerializerFunctionWrapHandler, field_validator, model_serializer, model_validator

from tokenproof._audit.thresholds import Thresholds
from tokenproof._base.figures import Figures
from tokenproof._perturb.figures import Stability
from tokenproof._shortcuts.figures import (
    AccuracyByLabel,
    Insertion,
    Interaction,
    Side,
    Swap,
    Trigger,
    TriggerSearch,
)
from tokenproof._statistics.figures import Estimate, Interval, Share

Verdict = Literal["pass", "warn", "fail"]
NOT_ENOUGH = "not enough evidence"


def _only_if_stored() -> Any:
    return Field(None, exclude_if=lambda value: value is None)


class _Extended(Figures):
    """It has fields that the first release lacked. One that was stored without them is written back so."""

    @model_serializer(mode="wrap")
    def _as_given(self, write: SerializerFunctionWrapHandler) -> dict[str, Any]:
        return {name: value for name, value in write(self).items() if name in self.model_fields_set}


class RemovalExample(Figures):
    """A text, and what happened when a word was taken out of it."""

    row: int
    text: str
    """Cut to the part around the word."""
    spans: list[tuple[int, int]]
    """Where the word stands in `text`."""
    removal: Literal["mask", "delete"]
    usual_answer: str
    answer: str
    probabilities: tuple[float, float] | None
    """Of `usual_answer`, before and after. None for a regression."""
    top_words: dict[str, list[str]]
    """What a reader of each method sees first. Empty if the text was not explained."""


class Reliance(_Extended):
    """What taking one word out of a text does to the log-odds of `towards`."""

    word: str
    effect: float | None
    """The mean of both removals, shrunk towards zero if rows are few. None if the word never occurs."""
    towards: str | None
    rows: int
    masking: Estimate
    deletion: Estimate
    size: float | None
    """The mean absolute change. It exceeds the others for a word such as "not", which cuts both ways."""
    flips: float | None
    """The share of removals that change the answer."""
    named: bool
    insertion: Insertion | None = None
    """Only for a named word, in the spelling that does most."""
    spellings: list["Reliance"] = []
    """The figures of each, if a named word has several that the model can tell apart."""
    accuracy: AccuracyByLabel | None = None
    """Only with labels."""
    examples: list[RemovalExample] = []
    """Those in which the word does most."""


class ShownWord(Figures):
    """A word of an `Excerpt`."""

    start: int
    end: int
    score: float
    effect: float | None
    """The fall in the answer's log-odds when this word is taken out. None if it was not probed."""
    marked: bool


class NaturalEdit(_Extended):
    """What happened when the marked word gave way to a neutral one."""

    old: str
    new: str
    """Empty if it had to be deleted."""
    backups: list[str]
    """The words that were replaced first, since they would have covered for it."""
    fall: float
    answer: str
    probabilities: tuple[float, float] | None = None
    """Of the text's own answer, with the backups replaced, and then the word too. None for a regression."""


class Excerpt(_Extended):
    """A text as a method shows it, with the edit that proved the method wrong."""

    row: int
    prediction: str
    text: str
    words: list[ShownWord]
    edit: NaturalEdit | None = None
    top_words: list[str] = []
    """What a reader sees first, in the whole text."""


class Discrepancy(_Extended):
    """A word or position by which a method misleads again and again."""

    rows: int
    """The texts in which it was tried: where the model relies on it or, for a decoy, does not."""
    wrong: int | None = None
    """In how many of them the method missed it, or made it stand out."""
    effect: float | None = None
    """The mean fall in the answer's log-odds there when a neutral word takes its place."""
    shown: float
    """Their mean percentile under the method."""
    shown_interval: Interval
    relied: float
    """Their mean percentile by effect, in the same places."""
    q_value: float
    """The p-value, adjusted for all the words, positions and methods that were tried."""
    decisive: bool
    """Whether it is part of what fails the method."""
    shown_by_reference: float | None
    examples: list[Excerpt]


class WordDiscrepancy(Discrepancy):
    """A word that a method conceals, or makes stand out though it is idle."""

    word: str


class PositionDiscrepancy(Discrepancy):
    """A position that a method favours, whatever word stands there."""

    position: int
    """In tokens: 1 is a text's first, and −1 its last."""


class AgainstRandom(Figures):
    """One test's figure for a method, beside that of a random ranking."""

    method: Estimate
    random: Estimate
    gain: Estimate
    """How much better than random the method is, on the same rows."""


class Faithfulness(Figures):
    """The usual tests of a ranking. None of them decides a verdict."""

    comprehensiveness: AgainstRandom
    """The fall in log-odds when the top words are deleted. Higher is better."""
    sufficiency: AgainstRandom
    """The fall when only they are kept. Lower is better."""
    agreement: AgainstRandom
    """Spearman's correlation with occlusion."""
    top_word: AgainstRandom
    """The percentile of the word that backs the answer most."""


class Reason(Figures):
    """One sentence of a method's verdict."""

    verdict: Verdict
    """`pass` for a note."""
    check: str
    text: str


class MethodFindings(Figures):
    misled: Share | None = None
    """The share of the graded texts in which a reader of the method's top words is misled."""
    systematic: Share | None = None
    """The share in which one of the named words or positions is the cause."""
    missed_texts: int | None = None
    """How many graded texts have no deciding word among their top words."""
    idle_texts: int | None = None
    """How many have an idle word first."""
    unconfirmed_texts: int | None = None
    """How many seemed to miss a word, which a natural edit did not bear out."""
    logit_texts: int | None = _only_if_stored()
    through_other_logits: list[str] | None = _only_if_stored()
    logit_only: list[str] | None = _only_if_stored()
    """The texts and words that an earlier release excused as true to the logit."""
    examples: list[Excerpt] = []
    """Texts in which a reader is misled, though by no named word."""
    concealed: list[WordDiscrepancy]
    decoys: list[WordDiscrepancy]
    positions: list[PositionDiscrepancy]
    words_tested: int
    """How many words were relied on often enough for their concealment to be tested."""


class Context(Figures):
    """What stands beside a method's verdict."""

    faithfulness: Faithfulness
    stability: Stability | None
    agreement_with: dict[str, Estimate]
    """Spearman's correlation with each other method."""
    marks_auc: Estimate | None
    """The chance that a word which people marked outranks one that they did not."""
    reference_agreement: Estimate | None
    """Spearman's correlation with the reference's scores, on rows where both give one answer."""


class MethodAudit(Context, MethodFindings):
    """One method's verdict, the reasons for it, and what was found."""

    verdict: Verdict
    reasons: list[Reason]


class WordRanks(Figures):
    """A word's mean percentiles in the graded texts."""

    word: str
    rows: int
    relied: float
    """The mean percentile by effect."""
    shown: dict[str, float]


class EditCheck(_Extended):
    """The shares of texts in which masking a word and replacing it differ by half of the answer."""

    cues: Share
    idle_words: Share
    used: Literal["mask", "replace"]
    """How reliance was measured. `replace` means that the model notices masks."""
    counts_words: bool = False
    """Whether any word at all moves the answer. Then no substitute is neutral, and natural edits delete."""


class GradedScores(Figures):
    """Which scores were graded: with no option given, those that `explain` shows."""

    target: Literal["predicted"] = "predicted"
    output: Literal["logit", "log-odds"]
    unit: Literal["word"] = "word"
    pool: Literal["sum"] = "sum"


class Gate(Figures):
    """A condition for CI. One that could not be tested is closed."""

    name: Literal["fail-on", "forbid", "min-accuracy", "max-flips", "since"]
    closed: bool
    reason: str
    words: list[str] = []
    """The words and terms that closed it."""


class KeptAnswers(Figures):
    """What a later audit's `since` compares. Each text or word is a digest of eight characters."""

    classes: list[str]
    problem_type: str
    answers: dict[str, str]
    """For each answer, as a label in JSON, the audited texts that got it."""
    words: dict[str, str]
    """For each strength in log-odds, the recurring words that have it when they are read alone."""
    accuracy: Share
    """On the audited texts, each of which counts once."""


class AnswerChanges(Figures):
    """Counts of the texts that an earlier audit answered too."""

    texts: int
    changed: int
    changed_and_not_right: int
    """Those with no label are among them."""
    labelled: int
    lost: int
    """The answer was right, and is wrong."""
    gained: int


class Since(Figures):
    """What was measured for the comparison with an earlier audit."""

    answers: AnswerChanges | None = None
    alone: dict[str, tuple[float, float]] = Field(default={})
    """For the listed words and triggers that it read too, their strength alone: then, and now."""
    of_these_texts: list[str] = Field(default=[])
    """The triggers that were tried only because these texts hold them."""


class Audit(Figures):
    """The verdict on a model's explanations, and what the model relies on."""

    verdict: Verdict
    enough_evidence: bool
    """If not, no method passes, and the summary says what to bring."""
    summary: str
    best_method: str | None
    """The one that can best be believed. None if all fail, or if the evidence is too thin."""
    methods: dict[str, MethodAudit]
    reliance: list[Reliance]
    words: list[WordRanks]
    rows: int
    """How many distinct texts were probed."""
    sampled: bool
    """Whether the budget left out some rows or words."""
    accuracy: Estimate | None
    """On the audited texts or, with `min_accuracy`, on every labelled row."""
    same_answers_as_reference: Estimate | None
    limits: list[str]
    thresholds: Thresholds | None = None
    graded_scores: GradedScores | None = None
    edits: EditCheck | None = None
    tokens_probed: int | None = None
    least_effect: float | None = None
    """The log-odds from which a word counts on this model."""
    interactions: list[Interaction] = []
    searched_interactions: bool = False
    sides: list[Side] = []
    swaps: list[Swap] = []
    triggers: list[Trigger] = []
    trigger_search: TriggerSearch | None = None
    labelled_texts: int | None = None
    """With `min_accuracy`, how many distinct texts the labelled rows hold."""
    baseline: KeptAnswers | None = Field(default=None, repr=False)
    since: Since | None = None
    ids: dict[int, str] = {}
    """The `id_column` of each row that is quoted."""

    @field_validator("thresholds", mode="before")
    @classmethod
    def _with_the_readers_limit(cls, content: Any) -> Any:
        """The reader of the first two releases had none."""
        return {"most_top_words": None, **content} if isinstance(content, dict) else content

    @model_validator(mode="before")
    @classmethod
    def _with_enough_evidence(cls, content: Any) -> Any:
        """The first release told of too little evidence only in its summary."""
        if isinstance(content, dict) and "enough_evidence" not in content:
            return {**content, "enough_evidence": NOT_ENOUGH not in str(content.get("summary"))}
        return content
