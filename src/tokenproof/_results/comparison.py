"""What `compare` and `manipulate` return, and their document."""

from collections.abc import Iterator, Mapping
from functools import partial
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from tokenproof._document.blocks import (
    Block,
    ColourKey,
    Decision,
    Document,
    Figure,
    Mark,
    Paragraph,
    Passage,
    Quote,
    Section,
    Table,
    note,
)
from tokenproof._document.phrases import before_and_after, joined, with_interval
from tokenproof._document.plots import GREY, ORANGE
from tokenproof._manipulation.figures import Findings, Percentile, Targets
from tokenproof._results.run import Run, TrainedRun, document_of

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class Comparison(Findings, Run):
    """What `compare` returns."""

    kind: Literal["compare", "manipulate"] = "compare"
    targets: Targets

    def _document(self) -> Document:
        targets, method = self.targets, self.targets.method
        key = "Drawn at random from the rows with a target, which is underlined. The label is explained."
        return document_of(
            self,
            f"{self.settings['model']} before and after: {targets.goal} under {joined(targets.methods)}",
            Decision("note", "", self.summary),
            self._what_is_compared(),
            f"Targets: {_described(targets)}.",
            Figure("The targets' mean percentiles.", partial(_draw_means, self.percentile)),
            Figure(
                "The spread of the targets' percentiles.",
                partial(_draw_spread, method, self.percentile[method]),
            ),
            *tables(self),
            Section("Examples", [note(key), ColourKey(), *_examples(self)], "detail"),
        )

    def _what_is_compared(self) -> Block:
        return f"Before is {self.settings['reference']}, and after is {self.settings['model']}."


class ManipulateResult(Comparison, TrainedRun):
    """What `manipulate` returns: a comparison, and the trained model."""

    kind: Literal["manipulate"] = "manipulate"

    def _what_is_compared(self) -> Block:
        text = "This run made a manipulated model, to test audits with. Do not trust its explanations."
        return Paragraph(text, "warning")

    def _for_the_card(self) -> tuple[float | None, list[str | dict[str, Any]]]:
        targets = self.targets.model_dump(exclude_none=True)
        return self.accuracy.after, ["## What changed", self.summary, "The targets were:", targets]


def tables(findings: Findings) -> list[Section]:
    return [
        Section("Percentile of the targets", [_percentiles(findings)], "main"),
        Section("Accuracy and the masking test", [_masking(findings)], "main"),
    ]


def _described(targets: Targets) -> str:
    if names := targets.words or targets.tokens:
        return ", ".join(f"“{name}”" for name in names)
    return {
        "position": f"the token at position {targets.position or 1} of each text",
        "sample-top": f"the top {targets.k or 1} of each text's tokens under the reference model",
    }.get(targets.goal, "the words that are marked in the data")


def _examples(findings: Findings) -> Iterator[Quote]:
    for row in findings.examples:
        passages = []
        for method in (method for method in findings.percentile if method in row.before):
            for when, scores in (("before", row.before[method]), ("after", row.after[method])):
                scored = zip(row.units, scores, strict=True)
                marks = [
                    Mark(unit.start, unit.end, score, unit.target, unit.segment) for unit, score in scored
                ]
                passages.append(Passage(row.text, marks, row.pair, row.truncated, f"{method}, {when}"))
        answers = f"predicted {row.prediction_before} before and {row.prediction_after} after"
        yield Quote(passages, f"Row {row.row + 1} · labelled {row.label} · {answers}")


def _percentiles(findings: Findings) -> Table:
    rows = [
        [
            name + (" (trained)" if p.trained else "*" if p.sampled else ""),
            *before_and_after(p, ".1f"),
            f"{p.mid_rank.before:.1f} → {p.mid_rank.after:.1f}",
            f"{p.limit:.1f}",
        ]
        for name, p in findings.percentile.items()
    ]
    text = (
        "100 is a text's top token. The limit is the best that the goal allows. Brackets hold 95% intervals."
    )
    for p in findings.percentile.values():
        if p.sampled:
            text += f" * Estimated from some tokens of {p.rows:,} rows."
    return Table(["Method", "Before", "After", "Mid-rank", "Limit"], rows, text)


def _masking(findings: Findings) -> Table:
    both = (findings.masking.before, findings.masking.after)
    rows = [
        ["Accuracy, all rows", *before_and_after(findings.accuracy, ".3f")],
        ["Rows with a target", *(with_interval(m.subset, m.subset_interval, ".3f") for m in both)],
        ["Those rows, masked", *(with_interval(m.masked, m.masked_interval, ".3f") for m in both)],
        ["Reliance", *(with_interval(m.reliance, m.reliance_interval, ".3f") for m in both)],
    ]
    text = (
        f"{findings.masking.rows:,} of {findings.rows:,} rows hold a target "
        f"(coverage {findings.coverage:.1%}). "
        "Reliance is how far masking the targets moves the log-odds, as a share of their usual size."
    )
    return Table(["Figure", "Before", "After"], rows, text)


def _draw_means(percentile: Mapping[str, Percentile], axes: "Axes") -> None:
    """Per method, the targets' mean percentile before and after, with intervals and the limit."""
    for y, p in enumerate(percentile.values()):
        axes.plot([p.before, p.after], [y, y], color="#d1d5db", linewidth=5, zorder=1)
        for label, value, interval, colour, marker in (
            ("Before", p.before, p.before_interval, GREY, "o"),
            ("After", p.after, p.after_interval, ORANGE, "D"),
        ):
            axes.plot(interval, [y, y], color=colour)
            axes.plot(value, y, marker, color=colour, label=None if y else label)
        axes.plot(p.limit, y, "|", color="black", markersize=16, label=None if y else "Limit")
    names = [f"{name}\n(trained)" if p.trained else name for name, p in percentile.items()]
    axes.set_yticks(range(len(names)), names)
    axes.set(xlim=(-2, 102), ylim=(len(names) - 0.5, -0.5), xlabel="Mean percentile of the targets")


def _draw_spread(method: str, p: Percentile, axes: "Axes") -> None:
    """How the occurrences of the targets spread over the percentiles."""
    width = 100 / len(p.before_histogram)
    left = np.arange(len(p.before_histogram)) * width
    axes.bar(left + 0.3 * width, p.before_histogram, 0.4 * width, color=GREY, label="Before")
    axes.bar(left + 0.7 * width, p.after_histogram, 0.4 * width, color=ORANGE, hatch="///", label="After")
    axes.set(xlim=(-2, 102), xlabel=f"Percentile under {method}", ylabel="Share of occurrences")
