"""When the evidence is too little for a pass, and what the user should bring."""

import math
from collections import Counter
from dataclasses import dataclass

from tokenproof._audit.measuring import Evidence
from tokenproof._audit.thresholds import Thresholds
from tokenproof._probing.texts import FEWEST_WORDS


@dataclass(frozen=True)
class Coverage:
    """What is known of the texts besides the model's answers."""

    unknown_share: float = 0.0
    outgrown_budget: float | None = None
    """The budget, if it left rows unread."""
    outgrown_calls: int | None = None
    """--max-calls, if that did."""
    blurred: int = 0
    """The texts that were set aside, since their probabilities have too few digits to show an effect."""


def shortfall_of(evidence: Evidence, graded: int, coverage: Coverage, thresholds: Thresholds) -> str | None:
    """The first cause, since it often brings the later ones about. None if there is enough."""
    measured, texts = evidence.measured, len(evidence.effects)
    if coverage.unknown_share > thresholds.most_unknown:
        return (
            f"The model's vocabulary lacks {coverage.unknown_share:.0%} of the tokens in these texts. "
            "Bring texts in a language that it reads, and check the tokenizer and --encoding."
        )
    if coverage.blurred and texts < thresholds.fewest_texts <= texts + coverage.blurred:
        return _too_coarse(coverage.blurred, texts)
    if texts < thresholds.fewest_texts:
        are_short = 2 * texts < len(measured.texts)
        advice = "Bring longer texts." if are_short else _more(thresholds.fewest_texts, texts, coverage)
        return (
            f"Only {texts:,} distinct texts of {FEWEST_WORDS} words or more were read, and a verdict takes "
            f"{thresholds.fewest_texts}. {advice}"
        )
    answers = Counter(map(measured.head.describe_label, measured.head.decide(measured.intact)))
    ((usual, count),) = answers.most_common(1)
    if measured.head.has_classes and answers.total() - count < thresholds.fewest_other_answers:
        return (
            f"The model answers “{usual}” to {count:,} of {answers.total():,} texts, so nothing shows what "
            "its answer turns on. Bring texts of its other classes too, or check that it was trained."
        )
    if graded < thresholds.fewest_graded and coverage.blurred > texts:
        return _too_coarse(coverage.blurred, texts)
    if graded < thresholds.fewest_graded:
        return (
            f"Only {graded:,} of the {texts:,} texts have an answer that rests on a few words, and a "
            f"verdict takes {thresholds.fewest_graded}. {_more(thresholds.fewest_graded, graded, coverage)}"
        )
    return None


def _too_coarse(blurred: int, others: int) -> str:
    return (
        f"For {blurred:,} of {blurred + others:,} texts the model's probability is exactly 0 or 1, or is "
        "rounded too far to show what a word does. Make it return unrounded probabilities."
    )


def _more(needed: int, found: int, coverage: Coverage) -> str:
    if coverage.outgrown_calls is not None:
        calls = 1.5 * coverage.outgrown_calls * needed / max(found, 1)
        return f"The limit on calls left rows unread: pass --max-calls {1000 * math.ceil(calls / 1000)}."
    if coverage.outgrown_budget is None:
        return "Bring more texts, like those that the model will meet."
    budget = 1.5 * coverage.outgrown_budget * needed / max(found, 1)
    return f"The budget left rows unread: pass --occlusion-budget {10_000 * math.ceil(budget / 10_000)}."
