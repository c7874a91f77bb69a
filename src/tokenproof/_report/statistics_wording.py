"""The figures at the end of an audit's report, for the reader who wants to check its verdict."""

from tokenproof._audit.faithfulness import TOP_SHARE
from tokenproof._audit.figures import Audit, MethodAudit
from tokenproof._base.plain import visible
from tokenproof._report import glossary
from tokenproof._report.audit_wording import findings, reader_sentence
from tokenproof._report.wording import TextTable, estimated, share_text
from tokenproof._shortcuts.shifts import PRIOR_ROWS, shrunk

_TESTS = {
    "comprehensiveness": ("Comprehensiveness ↑", ".2f"),
    "sufficiency": ("Sufficiency ↓", ".2f"),
    "agreement": ("Agreement with occlusion ↑", ".2f"),
    "top_word": ("Rank of the top word ↑", ".0f"),
}


def tables(audit: Audit) -> list[TextTable]:
    builders = (harm_table, _chance_table, _effects_table, faithfulness_table, agreement_table)
    return [table for build in builders if (table := build(audit)) and table.rows]


def _chance_table(audit: Audit) -> TextTable:
    rows = [
        [
            one.subject,
            one.method,
            one.kind,
            "under 1e-12" if (q := one.figures.q_value) < 1e-12 else f"{q:.1g}",
        ]
        for one in findings(audit)
    ]
    return TextTable(
        "Could a finding be chance?", ["Word", "Method", "Kind", "Adjusted p"], rows, glossary.CHANCE
    )


def _effects_table(audit: Audit) -> TextTable:
    rows = [
        [
            visible(entry.word),
            estimated(entry.masking, ".2f"),
            estimated(entry.deletion, ".2f"),
            f"{shrunk(1, entry.rows):.2f}",
            f"{entry.effect:.2f}",
        ]
        for entry in audit.reliance
        if entry.effect is not None
    ]
    note = (
        "A word is taken out in two ways: masked by the model's blank token, and deleted. Its effect is the "
        f"mean of the two falls in log-odds, times a weight of n / (n + {PRIOR_ROWS}) for n texts tested."
    )
    header = ["Word", "Fall when masked", "Fall when deleted", "Weight", "Effect"]
    return TextTable("How each effect was worked out", header, rows, note)


def harm_table(audit: Audit) -> TextTable | None:
    rows = [
        [
            name,
            share_text(method.misled),
            str(method.missed_texts),
            str(method.idle_texts),
            share_text(method.systematic),
        ]
        for name, method in audit.methods.items()
        if method.misled and method.systematic and method.misled.texts
    ]
    if not rows or not (limits := audit.thresholds):
        return None
    graded = next(method.misled.texts for method in audit.methods.values() if method.misled)
    note = (
        f"Of the {graded:,} texts whose answer rests on a few words. {reader_sentence(limits)} "
        "Missed: no deciding word is among them. Idle: the first of them does nothing. "
        "Systematic: a named word or position is the cause. "
        f"A method fails if, with 95% confidence, it misleads in over {limits.fail_misled:.0%} "
        f"of the texts, or systematically in over {limits.fail_systematic:.0%}."
    )
    return TextTable(
        "How often a reader is misled", ["Method", "Misled", "Missed", "Idle", "Systematic"], rows, note
    )


def edits_sentence(audit: Audit) -> str:
    if (edits := audit.edits) is None or not edits.cues.texts:
        return ""
    used = "Masks found the words" if edits.used == "mask" else "Natural edits found the words"
    return (
        f"Masking a word and replacing it with a neutral one disagree in {edits.cues.share:.0%} of "
        f"{edits.cues.texts:,} texts for the strongest cue, and in {edits.idle_words.share:.0%} "
        f"for an idle word. {used}, and a natural edit confirmed every fault that is counted."
    )


def faithfulness_table(audit: Audit) -> TextTable:
    methods = list(audit.methods.values())
    rows = [
        [
            title,
            *(estimated(getattr(entry.faithfulness, test).method, form) for entry in methods),
            estimated(getattr(methods[0].faithfulness, test).random, form),
        ]
        for test, (title, form) in _TESTS.items()
    ]
    note = (
        f"Comprehensiveness is the fall in log-odds when the top {TOP_SHARE:.0%} of the words are deleted, "
        "and sufficiency the fall when only they are kept. Agreement is the rank correlation with masking "
        "each word. The top word is the one whose masking hurts the answer most."
    )
    if audit.thresholds:
        note += " The first three come from a few texts, and none of them decides the verdict."
    return TextTable("Faithfulness", ["Test", *audit.methods, "random"], rows, note)


def agreement_table(audit: Audit) -> TextTable | None:
    def figures(entry: MethodAudit) -> dict[str, str]:
        named = {f"With {other}": entry.agreement_with.get(other) for other in audit.methods}
        named["With people's marks (AUC)"] = entry.marks_auc
        named["With the reference"] = entry.reference_agreement
        named["After rewording (PCC)"] = (
            entry.stability.pcc if entry.stability and entry.stability.edits else None
        )
        return {title: "" if one is None else estimated(one, ".2f") for title, one in named.items()}

    columns = list(map(figures, audit.methods.values()))
    rows = [[title, *cells] for title in columns[0] if any(cells := [entry[title] for entry in columns])]
    note = (
        "A correlation of 1 means the same order of the words, and 0 no relation. It is Spearman's, but for "
        "Pearson's (PCC), and the chance that a marked word outranks another (AUC). Agreement is no proof: "
        "methods can err alike, and people's reasons need not be the model's."
    )
    return TextTable("Agreement and stability", ["Agreement", *audit.methods], rows, note) if rows else None


def words_table(audit: Audit) -> TextTable:
    rows = [
        [
            visible(entry.word),
            str(entry.rows),
            f"{entry.relied:.0f}",
            *(f"{x:.0f}" for x in entry.shown.values()),
        ]
        for entry in audit.words
    ]
    note = (
        "A rank is a word's mean place among the words of its texts, from 0 at the bottom to 100 at the top."
    )
    if audit.thresholds:
        note += " By effect, relied-on words come first, and the others follow by what they do alone."
    return TextTable(
        f"The {len(rows):,} commonest words",
        ["Word", "Graded texts with it", "Rank by effect", *(f"Rank under {name}" for name in audit.methods)],
        rows,
        note,
    )
