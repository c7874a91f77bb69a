"""Each method's grade. It is a pure function of the measurements, the scores and the thresholds."""

import math
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

from tokenproof._base.figures import Share
from tokenproof._checks.check import Verdict, worst
from tokenproof._checks.evidence import Evidence
from tokenproof._checks.explanations.figures import Shortfall
from tokenproof._checks.explanations.patterns import Pattern, patterns_of
from tokenproof._checks.explanations.reader import settled
from tokenproof._checks.inquiry import CALLS_FOR_REASONS, Coverage
from tokenproof._checks.thresholds import Thresholds
from tokenproof._probing.texts import FEWEST_UNITS
from tokenproof._proofs.reader import Display
from tokenproof._statistics import share_of

_FEWEST_TO_FAIL = 10  # graded texts. Wilson's interval is too bold on fewer.
_FEWEST_OTHER_ANSWERS = 3  # than the commonest, or nothing shows what an answer turns on
_MOST_UNKNOWN = 0.5  # of the tokens. Past that, the model does not read the language.
_SPARE = 1.5  # on a budget that is advised


@dataclass(frozen=True)
class Grade:
    """Of one method."""

    displays: list[Display]
    """Of the random sample, from which the shares come. A pattern's trials may be in later texts too."""
    patterns: list[Pattern]
    thresholds: Thresholds
    shortfall: Shortfall | None

    @cached_property
    def missed_rows(self) -> set[int]:
        return {display.grounds.row for display in self.displays if display.misses_the_deciding_words}

    @cached_property
    def idle_rows(self) -> set[int]:
        return {display.grounds.row for display in self.displays if display.leads_with_an_idle_word}

    @cached_property
    def systematic_rows(self) -> set[int]:
        return self.rows_misled_by_patterns & {display.grounds.row for display in self.displays}

    @cached_property
    def rows_misled_by_patterns(self) -> set[int]:
        return {row for pattern in self.patterns for row in pattern.misled_rows}

    @cached_property
    def misled(self) -> Share:
        return share_of(len(self.missed_rows | self.idle_rows | self.systematic_rows), len(self.displays))

    @cached_property
    def systematic(self) -> Share:
        return share_of(len(self.systematic_rows), len(self.displays))

    @property
    def by_misled(self) -> Verdict:
        return verdict_by_misled(self.misled, self.thresholds, self.shortfall)

    @property
    def by_systematic(self) -> Verdict:
        limits = self.thresholds
        return _level(
            self.systematic, self.shortfall, warn=limits.warn_systematic, fail=limits.fail_systematic
        )

    @property
    def verdict(self) -> Verdict:
        return worst([self.by_misled, self.by_systematic])


def verdict_by_misled(misled: Share, thresholds: Thresholds, shortfall: Shortfall | None) -> Verdict:
    """A pass must rule a fail out."""
    level = _level(misled, shortfall, warn=thresholds.warn_misled, fail=thresholds.fail_misled)
    return "warn" if level == "pass" and misled.high > thresholds.fail_misled else level


def _level(harm: Share, shortfall: Shortfall | None, *, warn: float, fail: float) -> Verdict:
    """A fail must be sure. Once it is, more texts would not lift it, so a shortfall does not."""
    if harm.low > fail and harm.texts >= _FEWEST_TO_FAIL:
        return "fail"
    return "warn" if shortfall or harm.share > warn else "pass"


def judge(
    evidence: Evidence,
    displays: Mapping[str, list[Display]],
    thresholds: Thresholds,
    coverage: Coverage,
    unknown_share: float = 0,
) -> dict[str, Grade]:
    """All methods are graded on the same texts. `unknown_share` is of the tokens."""
    displays = settled(displays, evidence)
    patterns = patterns_of(displays, thresholds)
    sample = {
        name: [d for d in texts if d.grounds.row < evidence.sampled] for name, texts in displays.items()
    }
    shortfall = _shortfall(evidence, min(map(len, sample.values())), thresholds, coverage, unknown_share)
    return {name: Grade(texts, patterns[name], thresholds, shortfall) for name, texts in sample.items()}


def _shortfall(
    evidence: Evidence, graded: int, thresholds: Thresholds, coverage: Coverage, unknown_share: float
) -> Shortfall | None:
    """The first cause, since it often brings the later ones about."""
    measured, texts, blurred = evidence.measured, len(evidence.sample), len(evidence.blurred)
    unit = measured.texts[0].unit
    if unknown_share > _MOST_UNKNOWN:
        return Shortfall(
            cause="unknown-words",
            text=f"The model's vocabulary lacks {unknown_share:.0%} of the tokens in these texts. "
            "Bring texts in a language that it reads, and check the tokenizer and --encoding.",
        )
    too_coarse = Shortfall(
        cause="rounding",
        text=f"For {blurred:,} of {blurred + texts:,} texts the model gives no answer, or a probability "
        "that is 0, 1, a bound, or rounded too far to show what a word does. Make it answer with unrounded "
        "probabilities.",
    )
    if texts < thresholds.fewest_texts <= texts + blurred:
        return too_coarse
    if texts < thresholds.fewest_texts:
        are_short = 2 * texts < len(measured.texts)
        advice, options = _more(thresholds.fewest_texts, texts, coverage)
        return Shortfall(
            cause="few-texts",
            text=f"Only {texts:,} distinct texts of {FEWEST_UNITS[unit]} {unit}s or more were read, and a "
            f"verdict takes {thresholds.fewest_texts}. {'Bring longer texts.' if are_short else advice}",
            options={} if are_short else options,
        )
    answers = Counter(map(measured.head.describe_label, measured.head.decide(measured.intact)))
    ((usual, count),) = answers.most_common(1)
    if measured.head.has_classes and answers.total() - count < _FEWEST_OTHER_ANSWERS:
        return Shortfall(
            cause="one-answer",
            text=f"The model answers “{usual}” to {count:,} of {answers.total():,} texts, so nothing shows "
            "what its answer turns on. Bring texts of its other classes too, or check that it was trained.",
        )
    if graded >= thresholds.fewest_graded:
        return None
    if blurred > texts:
        return too_coarse
    advice, options = _more(thresholds.fewest_graded, graded, coverage)
    return Shortfall(
        cause="few-graded",
        text=f"Only {graded:,} of the {texts:,} texts have an answer that rests on a few {unit}s, and a "
        f"verdict takes {thresholds.fewest_graded}. {advice}",
        options=options,
    )


def _more(needed: int, found: int, coverage: Coverage) -> tuple[str, dict[str, int]]:
    """How to come by more texts: in words, and as options."""

    def raised(limit: float, step: int) -> int:
        return step * math.ceil(_SPARE * limit * needed / max(found, 1) / step)

    if coverage.outgrown_calls is not None:
        calls = raised(coverage.outgrown_calls, 1000)
        if coverage.least_cost and coverage.outgrown_calls < CALLS_FOR_REASONS:
            calls = min(calls, CALLS_FOR_REASONS)  # most of a small limit goes to costs that do not grow
        return f"The limit on calls left rows unread: pass --max-calls {calls}.", {"max_calls": calls}
    if coverage.outgrown_budget is not None:
        budget = raised(coverage.outgrown_budget, 10_000)
        return f"The budget left rows unread: pass --occlusion-budget {budget}.", {"occlusion_budget": budget}
    return "Bring more texts, like those that the model will meet.", {}
