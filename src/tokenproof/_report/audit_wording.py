"""An audit's findings as text, the same in the terminal and on pages."""

from collections.abc import Mapping
from dataclasses import dataclass

from tokenproof._audit.figures import Audit, Discrepancy, Excerpt, Reliance, RemovalExample
from tokenproof._audit.thresholds import Thresholds
from tokenproof._audit.verdict import joined, position_name, quoted
from tokenproof._base.plain import visible
from tokenproof._report import glossary
from tokenproof._report.wording import (
    TextTable,
    confidence_change,
    estimated,
    row_name,
    share_text,
    with_interval,
)

SIGNS = {"pass": "✓", "warn": "!", "fail": "✗", "note": "i"}
_OUTPUTS = {"logit": "logit (the raw output)", "log-odds": "log-odds (the confidence)"}


@dataclass(frozen=True)
class Finding:
    method: str
    kind: str
    subject: str
    figures: Discrepancy
    verdict: str
    """`note` for one that is listed under a pass."""

    @property
    def sentence(self) -> str:
        found = self.figures
        if found.wrong is None:  # stored by the first release
            rank = with_interval(found.shown, found.shown_interval, ".0f")
            text = (
                f"In {found.rows:,} texts, its effect is at percentile {found.relied:.0f}, "
                f"but {self.method} ranks it at {rank}."
            )
        elif self.kind == "concealed":
            text = (
                f"The model relies on it in {found.rows:,} texts, and {self.method} leaves it out of "
                f"the top words in {found.wrong:,} of them."
            )
        else:
            subject = "it" if self.kind == "decoy" else "the word there"
            text = (
                f"The model does not use {subject} in {found.rows:,} texts, and {self.method} makes it "
                f"stand out in {found.wrong:,} of them."
            )
        if found.shown_by_reference is not None:
            gap = found.shown_by_reference - found.shown
            side = "higher" if gap >= 0 else "lower"
            text += f" There the reference model's explanation ranks it {abs(gap):.0f} of 100 places {side}."
        return text


def findings(audit: Audit) -> list[Finding]:
    """Those that fail a method come first."""
    found = []
    for name, method in audit.methods.items():
        listed: list[tuple[str, str, Discrepancy]] = [
            *(("concealed", visible(one.word), one) for one in method.concealed),
            *(("favoured position", position_name(one), one) for one in method.positions),
            *(("decoy", visible(one.word), one) for one in method.decoys),
        ]
        mild = "note" if method.verdict == "pass" else "warn"
        found += [Finding(name, *finding, "fail" if finding[2].decisive else mild) for finding in listed]
    return sorted(found, key=lambda finding: ("fail", "warn", "note").index(finding.verdict))


def methods_sentence(audit: Audit) -> str:
    names = list(audit.methods)
    return (
        f"It graded {'one way' if len(names) == 1 else f'{len(names)} ways'} of explaining: {joined(names)}."
    )


def reader_sentence(limits: Thresholds) -> str:
    most = f", up to {limits.most_top_words} words" if limits.most_top_words else ""
    return (
        f"A reader sees a text's top {limits.top_words} words, or the top {limits.top_share:.0%} of a longer "
        f"one{most}."
    )


def grading_sentence(audit: Audit) -> str:
    if audit.thresholds is None:
        return ""
    return (
        f"{reader_sentence(audit.thresholds)} They are misled if those leave out what decides the answer, or "
        "start with a word that does nothing. A text is graded only if its answer rests on a few words."
    )


def what_happened(example: Excerpt) -> str:
    """What the reader was shown, and what the edit did."""
    if (edit := example.edit) is None:
        return ""
    shown = quoted(example.top_words) if example.top_words else "no word above the others"
    change = f"“{edit.old}” becomes “{edit.new}”" if edit.new else f"“{edit.old}” is deleted"
    first = f"With {quoted(edit.backups)} replaced first, when" if edit.backups else "When"
    outcome = confidence_change(example.prediction, edit.probabilities, edit.answer)
    return visible(f"The reader sees {shown}. {first} {change}, {outcome}.")


def what_removal_did(example: RemovalExample, ids: Mapping[int, str]) -> str:
    edit = "masked" if example.removal == "mask" else "deleted"
    outcome = confidence_change(example.usual_answer, example.probabilities, example.answer)
    shown = "".join(f" {name} highlights {quoted(words)}." for name, words in example.top_words.items())
    return visible(f"{row_name(example.row, ids)}. When the underlined word is {edit}, {outcome}.{shown}")


def verdict_table(audit: Audit) -> TextTable:
    rows = [
        [
            visible(name),
            method.verdict,
            share_text(method.misled) if method.misled and method.misled.texts else "",
            glossary.about(name),
        ]
        for name, method in audit.methods.items()
    ]
    return TextTable("Methods", ["Method", "Verdict", "Misled", "What it is"], rows, glossary.INTERVALS)


def reliance_table(audit: Audit, most: int | None = None) -> TextTable:
    """`most` cuts the list, but for the words that were asked for."""

    def cells(entry: Reliance) -> list[str]:
        name = visible(entry.word) + " *" * entry.named
        if entry.effect is None:
            return [name, "never occurs", "", "", "0"]
        return [
            name,
            f"{entry.effect:.2f}",
            visible(entry.towards or ""),
            f"{entry.flips:.0%}",
            str(entry.rows),
        ]

    rows = [cells(entry) for i, entry in enumerate(audit.reliance) if entry.named or most is None or i < most]
    note = (
        "The effect is how far the model's confidence falls when the word is taken out, discounted if few "
        f"texts hold it. {glossary.LOG_ODDS}"
    )
    note += " * Named with --words or --forbid." * any(entry.named for entry in audit.reliance)
    header = ["Word", "Effect", "Towards", "Answers changed", "Texts tested"]
    return TextTable("What the model relies on", header, rows, note)


def scope(audit: Audit) -> str:
    parts = [f"{audit.rows:,} distinct texts were probed{', within a budget' * audit.sampled}."]
    if graded := audit.graded_scores:
        parts.append(f"The scores explain the {_OUTPUTS[graded.output]} of the model's answer.")
    if audit.accuracy:
        parts.append(f"Accuracy is {estimated(audit.accuracy, '.3f')}.")
    if audit.same_answers_as_reference:
        parts.append(f"The reference gives the same answer on {audit.same_answers_as_reference.mean:.0%}.")
    return " ".join(parts)
