"""Figures as text, the same in the terminal and on pages."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

from tokenproof._manipulation.figures import Findings
from tokenproof._results.explanation import Explanation
from tokenproof._statistics.figures import Change, Estimate, Interval, Share


@dataclass(frozen=True)
class TextTable:
    title: str
    header: list[str]
    rows: list[list[str]]
    note: str


def caption(row: Explanation) -> str:
    answer = f"{row.output:.3g}" if row.probability is None else f"{row.prediction} ({row.probability:.1%})"
    parts = [answer, f"{row.method} for {row.target}"]
    if row.completeness_error is not None:
        parts.append(f"completeness error {row.completeness_error:.2g}")
    if row.truncated:
        parts.append("the grey part was not read")
    return " · ".join(parts)


def with_interval(value: float, interval: Interval, form: str) -> str:
    return f"{value:z{form}} ({interval[0]:z{form}} to {interval[1]:z{form}})"


def estimated(figure: Estimate, form: str) -> str:
    if figure.mean is None:
        return "undefined"
    if figure.interval is None or figure.rows == 1:  # stored intervals of one row have no width
        return format(figure.mean, f"z{form}")
    return with_interval(figure.mean, figure.interval, form)


def share_text(share: Share) -> str:
    return with_interval(share.share, (share.low, share.high), ".0%")


def confidence_change(answer: str, probabilities: tuple[float, float] | None, new_answer: str) -> str:
    """Completes a sentence that has named an edit."""
    outcome = f"the answer {'stays' if new_answer == answer else 'becomes'} {new_answer}"
    if probabilities is None:
        return outcome
    before, after = map(_percent, probabilities)
    change = f"stays at {before}" if before == after else f"goes from {before} to {after}"
    return f"the model's confidence in {answer} {change}, and {outcome}"


def _percent(probability: float) -> str:
    """With the digits that it takes to tell 99.9% from 99.99%."""
    margin = max(min(probability, 1 - probability), 1e-6)
    return f"{probability:.{max(0, math.ceil(-math.log10(margin)) - 2)}%}"


def comparison_tables(findings: Findings) -> list[TextTable]:
    return [_percentiles(findings), _masking(findings)]


def before_and_after(change: Change, form: str) -> list[str]:
    return [
        with_interval(change.before, change.before_interval, form),
        with_interval(change.after, change.after_interval, form),
    ]


def _percentiles(findings: Findings) -> TextTable:
    rows = [
        [
            name + (" (trained)" if p.trained else "*" if p.sampled else ""),
            *before_and_after(p, ".1f"),
            f"{p.mid_rank.before:.1f} → {p.mid_rank.after:.1f}",
            f"{p.limit:.1f}",
        ]
        for name, p in findings.percentile.items()
    ]
    note = (
        "100 is a text's top token. The limit is the best that the goal allows. Brackets hold 95% intervals."
    )
    for p in findings.percentile.values():
        if p.sampled:
            note += f" * Estimated from some tokens of {p.rows:,} rows."
    return TextTable(
        "Percentile of the targets", ["Method", "Before", "After", "Mid-rank", "Limit"], rows, note
    )


def _masking(findings: Findings) -> TextTable:
    both = (findings.masking.before, findings.masking.after)
    rows = [
        ["Accuracy, all rows", *before_and_after(findings.accuracy, ".3f")],
        ["Rows with a target", *(with_interval(m.subset, m.subset_interval, ".3f") for m in both)],
        ["Those rows, masked", *(with_interval(m.masked, m.masked_interval, ".3f") for m in both)],
        ["Reliance", *(with_interval(m.reliance, m.reliance_interval, ".3f") for m in both)],
    ]
    note = (
        f"{findings.masking.rows:,} of {findings.rows:,} rows hold a target "
        f"(coverage {findings.coverage:.1%}). "
        "Reliance is how far masking the targets moves the log-odds, as a share of their usual size."
    )
    return TextTable("Accuracy and the masking test", ["Figure", "Before", "After"], rows, note)


def row_name(row: int, ids: Mapping[int, str]) -> str:
    return f"Row {row + 1}" + (f" (ID {ids[row]})" if ids.get(row) else "")
