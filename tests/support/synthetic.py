"""Classifiers that are a formula on word weights, so that every effect is known. They see only plain text."""

import math
from dataclasses import dataclass

import numpy as np
import scipy.special

from tokenproof._checks.evidence import gather_evidence
from tokenproof._checks.explanations.grading import judge
from tokenproof._checks.explanations.reader import displays_of
from tokenproof._checks.explanations.stopping import Grader
from tokenproof._checks.inquiry import Coverage
from tokenproof._checks.thresholds import Thresholds
from tokenproof._data.examples import Example
from tokenproof._models.encoded import TextUnit
from tokenproof._models.head import MULTI, SINGLE, Head
from tokenproof._models.unscaled import OneLabel
from tokenproof._probing.edits import edited
from tokenproof._probing.measurements import Prober
from tokenproof._probing.texts import Text

CUES, FILLERS = 24, 60
WORDS = [f"{'c' if n < CUES else 'f'}{n:02}" for n in range(CUES + FILLERS)]
NUMBERS = {word: n for n, word in enumerate(WORDS)}
BUDGET = 300_000


@dataclass
class Formula:
    weights: np.ndarray
    """(words, logits)"""
    bias: float | np.ndarray = 0.0
    ceiling: float | None = None
    """Where the logits saturate."""
    cues_per_text: tuple[int, int] = (1, 3)
    cues_agree: bool = False

    @property
    def head(self):
        classes = self.weights.shape[1]
        return Head.with_labels(
            tuple(f"class {n}" for n in range(classes)), MULTI if classes == 1 else SINGLE
        )

    def logits(self, words):
        z = self.weights[[NUMBERS[word] for word in words]].sum(0) + self.bias
        return z if self.ceiling is None else self.ceiling * np.tanh(z / self.ceiling)

    def exact_scores(self, text, classes):
        """Each word's term in the log-odds, before any saturation. With many classes, to first order."""
        return self.weights[[NUMBERS[word] for word in text.words]] @ self.slope(text, classes)

    def slope(self, text, classes):
        """Of the log-odds, by each logit."""
        if len(classes) == 1:
            return classes
        return classes - scipy.special.softmax(np.where(classes > 0, -np.inf, self.logits(text.words)))

    def texts(self, rng, count=120):
        made = []
        for row in range(count):
            side = range(row % 2, CUES, 2) if self.cues_agree else range(CUES)
            cues = rng.choice(side, rng.integers(self.cues_per_text[0], self.cues_per_text[1] + 1))
            fillers = CUES + rng.integers(FILLERS, size=rng.integers(4, 12))
            made.append(text_of(row, [WORDS[n] for n in rng.permutation([*cues, *fillers])]))
        return made


def text_of(row, words):
    units = [TextUnit(0, 4 * n, 4 * n + 3, [n]) for n in range(len(words))]
    return Text(Example(row, " ".join(words)), units, tokens=len(words))


def _values(rng, signs=(1, -1)):
    return np.concatenate([rng.uniform(1.5, 5, CUES) * np.resize(signs, CUES), rng.normal(0, 0.15, FILLERS)])


def _two_logits(values):
    return np.outer(values, [-0.5, 0.5])


class Strongest(Formula):
    """Only the strongest cue counts, and its exact scores are each word's own effect."""

    def logits(self, words):
        rows = self.weights[[NUMBERS[word] for word in words]]
        is_cue = np.array([NUMBERS[word] < CUES for word in words], dtype=bool)
        return rows[~is_cue].sum(0) + max(rows[is_cue], key=lambda row: abs(row[1]), default=0)

    def exact_scores(self, text, classes):
        without = [self.logits([other for other in text.words if other != word]) for word in text.words]
        return (self.logits(text.words) - np.array(without)) @ self.slope(text, classes)


def _many_classes(rng, classes=6):
    sizes = np.where(np.arange(len(WORDS)) < CUES, 2.0, 0.1)
    return Formula(rng.normal(size=(len(WORDS), classes)) * sizes[:, None])


FORMULAS = {
    "additive": lambda rng: Formula(_two_logits(_values(rng))),
    "one-sided": lambda rng: Formula(
        _two_logits(np.abs(_values(rng))), bias=np.array([1.5, -1.5]), cues_per_text=(0, 2)
    ),
    "saturating": lambda rng: Formula(
        _two_logits(2 * _values(rng)), ceiling=2, cues_per_text=(2, 4), cues_agree=True
    ),
    "strongest cue": lambda rng: Strongest(_two_logits(_values(rng)), cues_per_text=(1, 3), cues_agree=True),
    "many-class": _many_classes,
    "yes/no": lambda rng: Formula(_values(rng)[:, None]),
    "shifted logits": lambda rng: Formula(_two_logits(_values(rng)) + rng.normal(0, 1, (len(WORDS), 1))),
}


class Audited:
    """An audit's two halves, with nothing of the model but its answers to plain texts."""

    def __init__(self, formula, texts, seed=0):
        self.asked = []

        def predict(probes, advance):
            self.asked += probes
            return np.array([formula.logits(edited(texts[p.text], p).text.split()) for p in probes])

        self.prober = Prober(texts, formula.head, predict)
        self.evidence = gather_evidence(self.prober, BUDGET, seed)
        self.exact = list(map(formula.exact_scores, texts, self.prober.measured.classes))

    def graded(self, scores, thresholds=None):
        """The grades, for which the evidence may grow."""
        grader = Grader(self.evidence, lambda _: scores, thresholds or Thresholds(), Coverage(), math.inf)
        grades, self.evidence = grader.grades(), grader.evidence
        return grades

    def judge(self, scores, thresholds=None):
        thresholds = thresholds or Thresholds()
        return judge(self.evidence, displays_of(self.evidence, scores, thresholds), thresholds, Coverage())


class LabelsOf:
    """A formula that tells only its answer."""

    def __init__(self, formula):
        self.exact_scores, self._logits = formula.exact_scores, formula.logits
        self.head = OneLabel(formula.head.labels, columns=len(formula.head.labels))

    def logits(self, words):
        return self.head.one_hot(self._logits(words).argmax())
