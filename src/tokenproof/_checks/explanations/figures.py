"""What result.json holds about the methods. Percentiles are among the words of a word's own text.

A field that defaults to None is missing from the results of the first release.
"""

from typing import Literal

from pydantic import Field

from tokenproof._base.figures import Estimate, Figures, Interval, Share
from tokenproof._checks.check import AuditFacts, Verdict
from tokenproof._checks.evidence import EditCheck
from tokenproof._models.head import Measure
from tokenproof._perturb.figures import Stability
from tokenproof._proofs.figures import Proof

MisleadingCause = Literal["missed", "idle", "concealed", "decoy", "position"]


class ShownWord(Figures):
    """A word of an `Excerpt`."""

    start: int
    end: int
    score: float
    effect: float | None
    """The fall in the answer's log-odds when this word is taken out. None if it was not probed."""
    marked: bool


class NaturalEdit(Figures):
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


class Excerpt(Figures):
    """A text as a method shows it, with the edit that proved the method wrong."""

    row: int
    prediction: str
    text: str
    words: list[ShownWord]
    edit: NaturalEdit | None = None
    top_words: list[str] = []
    """What a reader sees first, in the whole text."""
    proof: Proof | None = None
    """For the whole text. The first examples get one, as far as the budget goes."""


class MisledText(Figures):
    """A graded text whose reader is misled."""

    row: int
    cause: MisleadingCause
    """No deciding word is shown, the first word does nothing, or a named word or position is at fault."""
    word: str
    """The word that is left out, or that should not stand first."""
    top_words: list[str]
    prediction: str
    text: str
    """Cut to the part around the word."""


class Discrepancy(Figures):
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


class StatedReasons(Figures):
    """What became of the reasons that a model stated, in all the audited texts that have a reply."""

    texts: int
    no_reasons: int
    """The replies that quote nothing."""
    untested: int = 0
    """Those of them that are logged prose, which may be a true paraphrase. They are not graded."""
    quotations: int
    """The words and phrases that the others name."""
    absent: int
    """Those of them that their text lacks."""
    mostly_absent: int
    """The texts that lack most of what is named."""
    nearly_all: int
    """The texts of which nearly every word is named."""
    absent_examples: list[str]
    no_reasons_examples: list[str]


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
    misled_texts: list[MisledText] = Field(default=[], repr=False)
    """All of them."""
    examples: list[Excerpt] = []
    """Texts in which a reader is misled, though by no named word."""
    concealed: list[WordDiscrepancy]
    decoys: list[WordDiscrepancy]
    positions: list[PositionDiscrepancy]
    words_tested: int
    """How many words were relied on often enough for their concealment to be tested."""


class Context(Figures):
    """What stands beside a method's verdict."""

    faithfulness: Faithfulness | None = None
    """None for citations, which rank nothing."""
    stability: Stability | None = None
    agreement_with: dict[str, Estimate] = {}
    """Spearman's correlation with each other method."""
    marks_auc: Estimate | None = None
    """The chance that a word which people marked outranks one that they did not."""
    reference_agreement: Estimate | None = None
    """Spearman's correlation with the reference's scores, on rows where both give one answer."""
    stated: StatedReasons | None = Field(default=None, exclude_if=lambda value: value is None)
    """For `self` and `reasons`."""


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


class GradedScores(Figures):
    """Which scores were graded: with no option given, those that `explain` shows."""

    target: Literal["predicted"] = "predicted"
    output: Literal["logit"] | Measure
    unit: Literal["word", "sentence"] = "word"
    pool: Literal["sum"] = "sum"


class GradedRows(Figures):
    """Which of the audited texts the methods were held against."""

    sampled: int
    """So many random ones give the shares. It is all of them, unless fewer settled a pass."""
    followed: int
    """So many others were read for the words that might be concealed, or be decoys."""
    cut_short: bool
    """Whether the budget ran out before every sampled text was graded."""


class Shortfall(Figures):
    """Why the evidence is too little for a pass."""

    cause: Literal["no-method", "unknown-words", "rounding", "few-texts", "one-answer", "few-graded"]
    text: str
    """With what to bring."""
    options: dict[str, int] = {}
    """Those that would have read enough rows, if some were left unread."""


class ExplanationFindings(AuditFacts):
    enough_evidence: bool = False
    """If not, no method passes."""
    shortfall: Shortfall | None = None
    best_method: str | None = None
    """The one that can best be believed. None if all fail, or if the evidence is too thin."""
    methods: dict[str, MethodAudit] = {}
    words: list[WordRanks] = []
    same_answers_as_reference: Estimate | None = None
    graded_scores: GradedScores | None = None
    graded_rows: GradedRows | None = None
    edits: EditCheck | None = None

    @property
    def unit(self) -> str:
        return self.graded_scores.unit if self.graded_scores else "word"
