"""The second half of an audit. It is a pure function of the measurements, the scores and the thresholds."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

from tokenproof._audit.figures import Verdict
from tokenproof._audit.harm import Display, displays_of, settled
from tokenproof._audit.measuring import Evidence
from tokenproof._audit.patterns import Pattern, patterns_of
from tokenproof._audit.shortfalls import Coverage, shortfall_of
from tokenproof._audit.thresholds import Thresholds
from tokenproof._probing.texts import PerWord
from tokenproof._statistics.figures import Share
from tokenproof._statistics.shares import share_of

SEVERITY: tuple[Verdict, ...] = ("pass", "warn", "fail")
_FEWEST_TO_FAIL = 10  # graded texts. Wilson's interval is too bold on fewer.


@dataclass(frozen=True)
class Grade:
    """Of one method."""

    displays: list[Display]
    patterns: list[Pattern]
    thresholds: Thresholds
    shortfall: str | None
    """Why the evidence is too little, if it is."""

    @cached_property
    def missed_rows(self) -> set[int]:
        return {display.grounds.row for display in self.displays if display.misses_the_deciding_words}

    @cached_property
    def idle_rows(self) -> set[int]:
        return {display.grounds.row for display in self.displays if display.leads_with_an_idle_word}

    @cached_property
    def systematic_rows(self) -> set[int]:
        return {row for pattern in self.patterns for row in pattern.misled_rows}

    @cached_property
    def misled(self) -> Share:
        return share_of(len(self.missed_rows | self.idle_rows | self.systematic_rows), len(self.displays))

    @cached_property
    def systematic(self) -> Share:
        return share_of(len(self.systematic_rows), len(self.displays))

    @property
    def by_misled(self) -> Verdict:
        """A pass must rule a fail out."""
        level = self._level(self.misled, warn=self.thresholds.warn_misled, fail=self.thresholds.fail_misled)
        return "warn" if level == "pass" and self.misled.high > self.thresholds.fail_misled else level

    @property
    def by_systematic(self) -> Verdict:
        limits = self.thresholds
        return self._level(self.systematic, warn=limits.warn_systematic, fail=limits.fail_systematic)

    @property
    def verdict(self) -> Verdict:
        return max(self.by_misled, self.by_systematic, key=SEVERITY.index)

    def _level(self, harm: Share, *, warn: float, fail: float) -> Verdict:
        """A fail must be sure. Once it is, more texts would not lift it, so a shortfall does not."""
        if harm.low > fail and harm.texts >= _FEWEST_TO_FAIL:
            return "fail"
        return "warn" if self.shortfall or harm.share > warn else "pass"


def judge(
    evidence: Evidence,
    scores: Mapping[str, PerWord],
    thresholds: Thresholds,
    coverage: Coverage,
) -> dict[str, Grade]:
    displays = settled(displays_of(evidence, scores, thresholds), evidence)
    patterns = patterns_of(displays, thresholds)
    return {
        method: Grade(
            texts, patterns[method], thresholds, shortfall_of(evidence, len(texts), coverage, thresholds)
        )
        for method, texts in displays.items()
    }
