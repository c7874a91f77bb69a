"""What `perturb` returns, and its document."""

from collections.abc import Mapping
from functools import partial
from itertools import cycle
from typing import TYPE_CHECKING, Literal

import numpy as np
from pydantic import Field

from tokenproof._attribution.settings import TRACED_METHODS
from tokenproof._base.shell import HELD_OUT_ROWS, TRAINING_ROWS, command_line
from tokenproof._document.blocks import (
    ColourKey,
    Decision,
    Document,
    Figure,
    Section,
    Step,
    Table,
    Tone,
    note,
)
from tokenproof._document.phrases import estimated, with_interval
from tokenproof._document.plots import LINES
from tokenproof._perturb.figures import Effects, Fragility, Outcomes, PerturbedRow, reworded
from tokenproof._perturb.settings import PerturbCall
from tokenproof._repair.settings import RepairCall
from tokenproof._results.run import Run, beside, carried, document_of, what_was_tested

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_FIGURES = {
    "pcc": ("Pearson's correlation", ".2f"),
    "kendall": ("Kendall's τ", ".2f"),
    "spearman": ("Spearman's ρ", ".2f"),
    "top_10": ("Top 10% kept", ".2f"),
    "top_30": ("Top 30% kept", ".2f"),
    "top_50": ("Top 50% kept", ".2f"),
    "similarity": ("Sentence similarity", ".2f"),
    "perplexity": ("Rise in perplexity", ".0%"),
}
_SEARCHES = {
    "tef": "tef (targeted)",
    "ra": "ra (random)",
    "ri": "ri (random order)",
    "rs": "rs (random synonym)",
}
_DECISIONS: dict[str, tuple[Tone, str]] = {
    "fragile": ("fail", "Do not sign off: a few synonyms scramble these explanations."),
    "stable": ("pass", "Sign off, as far as rewording goes: these explanations mostly held."),
    "unclear": ("warn", "Do not sign off yet: it takes more texts to tell."),
    "untested": ("warn", "Do not sign off yet: evidence is missing."),
}
_TERMS = (
    "An explanation gives each word a score. A search replaced a few words of each text by synonyms, so as "
    "to change those scores most while the model's answer stayed. The budget is the share of the words that "
    "it could replace. A correlation (PCC) of 1 means the same scores as before, and 0 no relation."
)
_WORST_PAIRS, _MOST_WORDS_IN_BRIEF = 12, 80


class PerturbResult(Fragility, Run):
    """What `perturb` returns."""

    kind: Literal["perturb"] = "perturb"
    examples: list[PerturbedRow] = Field([], exclude=True, repr=False)
    """The content of examples.jsonl."""

    def _document(self) -> Document:
        named = {self.settings["search"]: self, **self.baselines}
        searches = {_SEARCHES.get(name, name): outcomes for name, outcomes in named.items()}
        curves = Figure("The mean correlation at each budget.", partial(_draw_curves, searches))
        return document_of(
            self,
            f"Rewording against {self.settings['method']} on {self.settings['model']}",
            Decision(*_DECISIONS[self.verdict], self.summary),
            Section(
                "Why", [_TERMS, None if self.pcc is None else curves, _agreement(self, searches)], "main"
            ),
            Section("What to do next", _next_steps(self), "main"),
            what_was_tested(self, Synonyms=self.settings["synonyms"]),
            Section("Pearson's correlation in transfer", [_transfer(self, searches)]),
            _worst_pairs(self),
        )


def _next_steps(result: PerturbResult) -> list[Step]:
    verdict, method = result.verdict, result.settings["method"]
    if verdict == "untested":
        return [Step("Run it again on longer texts, or with a larger --budget or other --synonyms.")]
    steps = [Step("Some synonyms change the meaning, so read the worst pairs before you trust the figure.")]
    if verdict == "unclear":
        steps.append(Step("Run it again on more texts."))
    elif verdict == "fragile" and result.repairable and method in TRACED_METHODS:
        options = carried(result, PerturbCall, RepairCall) | {"limit": None}
        options |= {"data": TRAINING_ROWS, "eval": HELD_OUT_ROWS}
        options |= {"harden": True, "method": [method], "out": beside(result, "hardened")}
        text = f"Harden the model. For {TRAINING_ROWS} and {HELD_OUT_ROWS}, name two files of labelled rows."
        steps.append(Step(text, command_line(RepairCall, options)))
    return steps


def _worst_pairs(result: PerturbResult) -> Section | None:
    edited = (row for row in result.examples if row.edits and row.pcc is not None)
    if not (rows := sorted(edited, key=lambda row: row.pcc or 0)[:_WORST_PAIRS]):
        return None
    first, *others = map(reworded, rows)
    key = note("Edits are underlined, and the predicted class is explained.")
    level: Literal["finding", "detail"] = (
        "finding" if len(rows[0].words) <= _MOST_WORDS_IN_BRIEF else "detail"
    )
    return Section(
        "The worst pairs", [key, ColourKey(), first, Section("The next worst", others, "detail")], level
    )


def _agreement(result: PerturbResult, searches: Mapping[str, Outcomes]) -> Table:
    columns = searches.values()
    rows = [
        [_FIGURES[name][0], *(estimated(one.figures[name], _FIGURES[name][1]) for one in columns)]
        for name in result.figures
    ]
    rows.append(["Area under the curve", *(with_interval(o.area, o.area_interval, ".3f") for o in columns)])
    if result.baselines:
        ratios = (with_interval(one.ratio, one.ratio_interval, ".2f") for one in result.baselines.values())
        rows.append([f"{result.settings['search']}'s 1 − PCC over this", "", *ratios])
    rows += [
        ["Edits", *(f"{one.edits:,}" for one in columns)],
        ["Rows with no edit", *(f"{one.unchanged:,}" for one in columns)],
        ["Rows left out", *(f"{one.figures['pcc'].undefined:,}" for one in columns)],
    ]
    text = (
        f"Each column is a search, the first the main one. Figures are means over {result.rows:,} rows, with "
        "95% intervals. τ and ρ compare only the order of the words, and “kept” is the share of the top "
        "words that stay on top. The curve is the correlation at each budget. An unchanged explanation "
        f"scores 1, and an area of {result.area_budget:g}. A row is left out if it has one word, equal "
        "scores or a changed prediction."
    )
    if result.figures.keys() & {"similarity", "perplexity"}:
        text += (
            " Similarity is how alike in meaning another model finds the two texts, and perplexity how odd a "
            "language model finds a text. Both count only the rows with an edit."
        )
    return Table(["Agreement with the original", *searches], rows, text)


def _transfer(result: PerturbResult, searches: Mapping[str, Outcomes]) -> Table:
    def cell(effects: Effects) -> str:
        return estimated(effects.figures["pcc"], ".2f") + f", {effects.flipped:,} flipped" * bool(
            effects.flipped
        )

    rows = [[name, *(cell(one.transfer[name]) for one in searches.values())] for name in result.transfer]
    text = "The same rewordings, with no new search. Rows whose prediction flipped are left out."
    return Table(["Explained by", *searches], rows, text)


def _draw_curves(searches: Mapping[str, Outcomes], axes: "Axes") -> None:
    for (name, outcomes), (colour, style) in zip(searches.items(), cycle(LINES)):
        points = [(100 * p.budget, p.pcc, *p.pcc_interval) for p in outcomes.curve if p.pcc_interval]
        budgets, means, lows, highs = np.array(points).reshape(-1, 4).T
        axes.fill_between(budgets, lows, highs, color=colour, alpha=0.15, linewidth=0)
        axes.plot(budgets, means, style, color=colour, markersize=4, label=name)
    axes.set(ylim=(min(0, axes.get_ylim()[0]), 1.03), xlabel="Budget (% of words)", ylabel="Mean correlation")
