"""Grading no more texts than a verdict takes.

The random sample grows until every method surely passes, or until it holds all the texts. Before a pass
stands, each word that a method may be hiding or promoting is followed through the texts that are left.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain

from tokenproof._checks.evidence import Evidence
from tokenproof._checks.explanations.grading import Grade, judge
from tokenproof._checks.explanations.patterns import (
    LEAST_ERROR_RATE,
    NOMINATIONS,
    PatternKind,
    PatternSubject,
    word_trials,
)
from tokenproof._checks.explanations.reader import ByMethod, displays_of, open_questions
from tokenproof._checks.inquiry import Coverage
from tokenproof._checks.thresholds import Thresholds
from tokenproof._proofs.reader import Display
from tokenproof._statistics import stays_surely_below

_GROWTH_NEAR_A_PASS, _GROWTH = 1.25, 2
_RISK = 0.05  # of stopping with a pass though the share of misled texts is at the bar for a fail
_SMALL_BLIND_SPOT = 1 / 2  # of the bar on systematic harm
_FEWEST_TO_NAME = 4  # trials
_FEWEST_TO_SEEK = 5  # texts that may rest on a word, for it to be tried though nothing speaks against it


@dataclass
class Grader:
    evidence: Evidence
    """It grows with the grading."""
    scores_of: Callable[[Iterable[int]], ByMethod]
    thresholds: Thresholds
    coverage: Coverage
    budget: float
    """The tokens that are left for natural edits."""
    unknown_share: float = 0

    def grades(self) -> dict[str, Grade]:
        while True:
            grades = self._judged(displays := self._displays())
            while self._may_stop(grades) and self._follows_words(displays):
                displays = self._displays()
            if self.evidence.followed:
                grades = self._judged(displays)
            if self._may_stop(grades) or self.evidence.is_whole or self.budget <= 0:
                return grades
            is_near = all(grade.misled.share <= self.thresholds.warn_misled for grade in grades.values())
            count = round((_GROWTH_NEAR_A_PASS if is_near else _GROWTH) * self.evidence.sampled)
            self.evidence = self.evidence.up_to(min(count, len(self.evidence.measured.texts)))

    def _judged(self, displays: Mapping[str, list[Display]]) -> dict[str, Grade]:
        return judge(self.evidence, displays, self.thresholds, self.coverage, self.unknown_share)

    def _displays(self) -> dict[str, list[Display]]:
        """With their suspicions settled, as far as the budget goes."""
        evidence, prober = self.evidence, self.evidence.prober
        scores = self.scores_of([*range(evidence.sampled), *sorted(evidence.followed)])
        displays = displays_of(evidence, scores, self.thresholds)
        # A poor method raises the most suspicions, and must not escape a verdict by using the budget up.
        first = open_questions(displays, 2 * self.thresholds.fewest_graded)
        prober.measure(first, "Confirming with natural edits")
        before = prober.spent
        prober.measure(open_questions(displays), "Confirming the other texts", self.budget)
        self.budget -= prober.spent - before
        return displays

    def _may_stop(self, grades: Mapping[str, Grade]) -> bool:
        return all(map(self._surely_passes, grades.values()))

    def _surely_passes(self, grade: Grade) -> bool:
        """One word may be named. It has been followed through its texts, so its harm is counted and not
        sampled. Two are a sign of more.
        """
        bars, misled = self.thresholds, grade.misled
        all_graded = misled.texts * len(self.evidence.measured.texts) / self.evidence.sampled
        small = _SMALL_BLIND_SPOT * min(bars.warn_systematic, bars.fail_systematic) * all_graded
        return (
            grade.verdict == "pass"
            and stays_surely_below(misled, bars.fail_misled, _RISK)
            and len(grade.rows_misled_by_patterns) <= small
            and [pattern.kind for pattern in grade.patterns] in ([], ["concealed"], ["decoy"])
        )

    def _follows_words(self, displays: Mapping[str, list[Display]]) -> bool:
        """Adds texts for the words in doubt, if any are left.

        Giving up on a word can only lower the chance of naming it falsely.
        """
        evidence, least = self.evidence, self.evidence.least_effect(self.thresholds)
        if evidence.is_whole or self.budget <= 0:
            return False
        outcomes: dict[PatternSubject, dict[str, list[bool]]] = defaultdict(lambda: defaultdict(list))
        for method, texts in displays.items():
            for subject, trial in chain.from_iterable(map(word_trials, texts)):
                outcomes[subject][method].append(trial.went_wrong)

        def wanted(kind: PatternKind, word: str, rows: list[int]) -> list[int]:
            counts = (_trials_to_clear(kind, one, len(rows)) for one in outcomes[kind, word].values())
            is_sought = kind == "concealed" and len(rows) >= _FEWEST_TO_SEEK
            return rows[: max(counts, default=int(is_sought))]

        search, read = evidence.search, {*evidence.searched, *evidence.blurred}
        recurring = {word: rows for word, rows in search.rows_holding.items() if len(rows) >= _FEWEST_TO_NAME}
        left = {word: [i for i in rows if i not in read] for word, rows in recurring.items()}
        chosen = [i for word, rows in left.items() for i in wanted("decoy", word, rows)]
        while tries := [
            (i, word)
            for word, rows in left.items()
            for i in wanted("concealed", word, [i for i in rows if search.may_rest_on(i, word, least)])
        ]:
            if found := search.resting_on(tries, least):
                chosen += found
                break
        self.evidence = evidence.following(chosen)
        return bool(chosen)


def _trials_to_clear(kind: PatternKind, outcomes: Sequence[bool], left: int) -> int:
    """How many more would have to go right for a word to be given up on. 0 if it cannot be named."""
    wrong = sum(outcomes)
    if wrong < NOMINATIONS[kind] or wrong + left < _FEWEST_TO_NAME:
        return 0
    return max(0, int(wrong / LEAST_ERROR_RATE) + 1 - len(outcomes))
