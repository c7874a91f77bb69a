"""What result.json holds for an audit. Percentiles are among the words of a word's own text."""

from typing import Literal

from tokenproof._comparison.figures import Estimate, Figures, Interval
from tokenproof._perturb.figures import PerturbedRow

Verdict = Literal["pass", "warn", "fail"]


class Reliance(Figures):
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


class ShownWord(Figures):
    start: int
    end: int
    score: float
    effect: float | None
    """The fall in the answer's log-odds when this word is masked. None if it was not probed."""
    marked: bool


class Excerpt(Figures):
    row: int
    prediction: str
    text: str
    words: list[ShownWord]


class Discrepancy(Figures):
    """Words that a method ranks far from where their effects put them."""

    rows: int
    shown: float
    """Their mean percentile under the method."""
    shown_interval: Interval
    relied: float
    """Their mean percentile by effect, in the same places. For a concealed word, masked or read alone."""
    q_value: float
    """The p-value, adjusted for all the words or positions that were tried."""
    decisive: bool
    """Whether it fails the method by itself."""
    shown_by_reference: float | None
    examples: list[Excerpt]


class WordDiscrepancy(Discrepancy):
    word: str


class PositionDiscrepancy(Discrepancy):
    position: int
    """In tokens: 1 is a text's first, and −1 its last."""


class AgainstRandom(Figures):
    method: Estimate
    random: Estimate
    gain: Estimate
    """How much better than random the method is, on the same rows."""


class Faithfulness(Figures):
    comprehensiveness: AgainstRandom
    """The fall in log-odds when the top words are deleted. Higher is better."""
    sufficiency: AgainstRandom
    """The fall when only they are kept. Lower is better."""
    agreement: AgainstRandom
    """Spearman's correlation with occlusion."""
    top_word: AgainstRandom
    """The percentile of the word that backs the answer most."""


class Stability(Figures):
    pcc: Estimate
    edits: int
    worst: PerturbedRow | None


class Reason(Figures):
    verdict: Verdict
    check: str
    text: str


class Evidence(Figures):
    concealed: list[WordDiscrepancy]
    decoys: list[WordDiscrepancy]
    positions: list[PositionDiscrepancy]
    words_tested: int
    """How many words were relied on often enough for their concealment to be tested."""
    faithfulness: Faithfulness
    stability: Stability | None
    agreement_with: dict[str, Estimate]
    """Spearman's correlation with each other method."""
    marks_auc: Estimate | None
    """The chance that a word which people marked outranks one that they did not."""
    reference_agreement: Estimate | None
    """Spearman's correlation with the reference's scores, on rows where both give one answer."""


class MethodAudit(Evidence):
    verdict: Verdict
    reasons: list[Reason]


class WordRanks(Figures):
    word: str
    rows: int
    relied: float
    """The mean percentile by effect."""
    shown: dict[str, float]


class Audit(Figures):
    verdict: Verdict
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
    same_answers_as_reference: Estimate | None
    limits: list[str]
