"""A perturbation's figures as text, the same in the terminal and on pages."""

from collections.abc import Mapping

from tokenproof._perturb.figures import Effects, Outcomes, PerturbedRow
from tokenproof._report.wording import TextTable, with_interval
from tokenproof._results.runs import PerturbResult
from tokenproof._statistics.figures import Interval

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
_SEARCHES = {"ra": "ra (random)", "ri": "ri (random order)", "rs": "rs (random synonym)"}


def searches(result: PerturbResult) -> dict[str, Outcomes]:
    """By the name to show, the main search first."""
    named = {result.settings["search"]: result, **result.baselines}
    return {_SEARCHES.get(name, name): outcomes for name, outcomes in named.items()}


def tables(result: PerturbResult) -> list[TextTable]:
    return [_agreement(result), *([_transfer(result)] if result.transfer else [])]


def worst(result: PerturbResult, count: int) -> list[PerturbedRow]:
    edited = (row for row in result.examples if row.edits and row.pcc is not None)
    return sorted(edited, key=lambda row: row.pcc or 0)[:count]


def caption(row: PerturbedRow) -> str:
    swaps = ", ".join(f"{edit.old} → {edit.new}" for edit in row.edits[:8]) + ", …" * (len(row.edits) > 8)
    return f"Row {row.row + 1} · {row.prediction} both times · correlation {row.pcc:.2f} · {swaps}"


def _cell(value: float | None, interval: Interval | None, form: str) -> str:
    if value is None:
        return "undefined"
    return format(value, form) if interval is None else with_interval(value, interval, form)


def _figure(effects: Effects, name: str) -> str:
    return _cell(effects.figures[name].mean, effects.figures[name].interval, _FIGURES[name][1])


def _agreement(result: PerturbResult) -> TextTable:
    columns: Mapping[str, Outcomes] = searches(result)
    rows = [
        [_FIGURES[name][0], *(_figure(outcomes, name) for outcomes in columns.values())]
        for name in result.figures
    ]
    rows.append(["Area under the curve", *(_cell(o.area, o.area_interval, ".3f") for o in columns.values())])
    if result.baselines:
        ratios = (
            _cell(baseline.ratio, baseline.ratio_interval, ".2f") for baseline in result.baselines.values()
        )
        rows.append([f"{result.settings['search']}'s 1 − PCC over this", "", *ratios])
    rows += [
        ["Edits", *(f"{outcomes.edits:,}" for outcomes in columns.values())],
        ["Rows with no edit", *(f"{outcomes.unchanged:,}" for outcomes in columns.values())],
        ["Rows left out", *(f"{outcomes.figures['pcc'].undefined:,}" for outcomes in columns.values())],
    ]
    note = (
        f"Means over {result.rows:,} rows, with 95% intervals. An unchanged explanation scores 1, and an "
        f"area of {result.area_budget:g}. A row is left out if it has one word, equal scores or a changed "
        "prediction."
    )
    if result.figures.keys() & {"similarity", "perplexity"}:
        note += " Similarity and perplexity count only the rows with an edit."
    return TextTable("Agreement with the original explanation", ["Figure", *columns], rows, note)


def _transfer(result: PerturbResult) -> TextTable:
    columns = searches(result)

    def cell(effects: Effects) -> str:
        return _figure(effects, "pcc") + (f", {effects.flipped:,} flipped" if effects.flipped else "")

    rows = [
        [name, *(cell(outcomes.transfer[name]) for outcomes in columns.values())] for name in result.transfer
    ]
    note = "The same rewordings, with no new search. Rows whose prediction flipped are left out."
    return TextTable("Pearson's correlation in transfer", ["Explained by", *columns], rows, note)
