"""An audit's figures as text, the same in the terminal and on pages."""

from dataclasses import dataclass

from tokenproof._audit.faithfulness import TOP_SHARE
from tokenproof._audit.figures import Audit, Discrepancy, MethodAudit, Reliance
from tokenproof._audit.verdict import position_name
from tokenproof._report.plain import visible
from tokenproof._report.wording import Table, estimated

SIGNS = {"pass": "✓", "warn": "!", "fail": "✗"}
NEXT_STEPS = (
    "The verdict is about explanations. Whether the model should rely on these words is for you to judge: "
    "`tokenproof repair --remove WORD` takes one away, and `--align` mends an explanation that fails."
)

_TESTS = {
    "comprehensiveness": ("Comprehensiveness ↑", ".2f"),
    "sufficiency": ("Sufficiency ↓", ".2f"),
    "agreement": ("Agreement with occlusion ↑", ".2f"),
    "top_word": ("Rank of the top word ↑", ".0f"),
}


@dataclass(frozen=True)
class Finding:
    method: str
    kind: str
    subject: str
    figures: Discrepancy

    @property
    def sentence(self) -> str:
        own = self.figures
        text = (
            f"In {own.rows:,} texts, its effect is at percentile {own.relied:.0f}, but {self.method} ranks "
            f"it at {own.shown:.0f} ({own.shown_interval[0]:.0f} to {own.shown_interval[1]:.0f})."
        )
        if own.shown_by_reference is not None:
            text += f" On the reference it ranks at {own.shown_by_reference:.0f}."
        return text + (" Adjusted p < 1e-12." if own.q_value < 1e-12 else f" Adjusted p = {own.q_value:.1g}.")


def findings(audit: Audit) -> list[Finding]:
    """Those that fail a method come first."""
    found = []
    for name, own in audit.methods.items():
        found += [Finding(name, "concealed", visible(one.word), one) for one in own.concealed]
        found += [Finding(name, "favoured position", position_name(one), one) for one in own.positions]
        found += [Finding(name, "decoy", visible(one.word), one) for one in own.decoys]
    return sorted(found, key=lambda finding: not finding.figures.decisive)


def reliance_table(audit: Audit, most: int | None = None) -> Table:
    """`most` cuts the list, but for the words that were asked for."""

    def cells(own: Reliance) -> list[str]:
        name = visible(own.word) + " *" * own.named
        if own.effect is None:
            return [name, "never occurs", "", "", "", "", "0"]
        removals = (estimated(one, ".2f") for one in (own.masking, own.deletion))
        return [
            name,
            f"{own.effect:.2f}",
            visible(own.towards or ""),
            *removals,
            f"{own.flips:.0%}",
            str(own.rows),
        ]

    rows = [cells(own) for i, own in enumerate(audit.reliance) if own.named or most is None or i < most]
    note = (
        "How far the log-odds fall when the word is taken out, with 95% intervals. The effect is the mean of "
        "both, shrunk where rows are few. Flips are removals that change the answer."
    )
    note += " * Named with --words." * any(own.named for own in audit.reliance)
    header = ["Word", "Effect", "Towards", "Masking", "Deletion", "Flips", "Rows"]
    return Table(f"What the model relies on: {len(rows)} words", header, rows, note)


def faithfulness_table(audit: Audit) -> Table:
    methods = list(audit.methods.values())
    rows = [
        [
            title,
            *(estimated(getattr(own.faithfulness, test).method, form) for own in methods),
            estimated(getattr(methods[0].faithfulness, test).random, form),
        ]
        for test, (title, form) in _TESTS.items()
    ]
    note = (
        f"Comprehensiveness is the fall in log-odds when the top {TOP_SHARE:.0%} of the words are deleted, "
        "and sufficiency the fall when only they are kept. Agreement is Spearman's correlation. The top word "
        "is the one whose masking hurts the answer most. Brackets hold 95% intervals."
    )
    return Table("Faithfulness", ["Test", *audit.methods, "random"], rows, note)


def agreement_table(audit: Audit) -> Table | None:
    def figures(own: MethodAudit) -> dict[str, str]:
        named = {f"With {other}": own.agreement_with.get(other) for other in audit.methods}
        named["With people's marks (AUC)"] = own.marks_auc
        named["With the reference"] = own.reference_agreement
        named["After synonyms (PCC)"] = own.stability.pcc if own.stability and own.stability.edits else None
        return {title: "" if one is None else estimated(one, ".2f") for title, one in named.items()}

    columns = list(map(figures, audit.methods.values()))
    rows = [[title, *cells] for title in columns[0] if any(cells := [own[title] for own in columns])]
    note = (
        "Spearman's correlation unless stated. Agreement is no proof: methods can err alike, and people's "
        "reasons need not be the model's."
    )
    return Table("Agreement and stability", ["Agreement", *audit.methods], rows, note) if rows else None


def words_table(audit: Audit) -> Table:
    rows = [
        [visible(own.word), str(own.rows), f"{own.relied:.0f}", *(f"{x:.0f}" for x in own.shown.values())]
        for own in audit.words
    ]
    note = "Mean percentiles among the words of the same text. 100 is the top."
    return Table(
        f"The {len(rows):,} commonest words", ["Word", "Rows", "By effect", *audit.methods], rows, note
    )


def scope(audit: Audit) -> str:
    parts = [f"{audit.rows:,} distinct texts were probed{', within a budget' * audit.sampled}."]
    if audit.accuracy:
        parts.append(f"Accuracy is {estimated(audit.accuracy, '.3f')}.")
    if audit.same_answers_as_reference:
        parts.append(f"The reference gives the same answer on {audit.same_answers_as_reference.mean:.0%}.")
    return " ".join(parts)
