"""Pairs, swaps, triggers and gates as text, the same in the terminal and on pages."""

from collections.abc import Sequence
from dataclasses import dataclass

from tokenproof._audit.figures import Audit, Gate
from tokenproof._base.plain import visible
from tokenproof._report.wording import (
    TextTable,
    confidence_change,
    estimated,
    row_name,
    share_text,
    with_interval,
)
from tokenproof._shortcuts.figures import EditedText, Interaction
from tokenproof._statistics.figures import Share

_WITH_EXAMPLES = 5
_CUES_SHOWN = 8
_JOINTS = {"phrase": " ", "pair": " + ", "order": " before "}
_SIDES = {"text": "First text", "pair": "Second text"}


@dataclass(frozen=True)
class Section:
    table: TextTable
    examples: Sequence[tuple[str, Sequence[tuple[str, str]]]] = ()
    """For the first few rows, a name and some texts, each with what happened."""


def sections(audit: Audit, most: int | None = None) -> list[Section]:
    """`most` cuts each table."""
    builders = (_by_label, _insertions, _interactions, _sides, _swaps, _triggers)
    return [section for build in builders if (section := build(audit, most)).table.rows]


def gate_line(gate: Gate) -> str:
    return visible(f"The gate {gate.name} is {'closed' if gate.closed else 'open'}. {gate.reason}")


def _by_label(audit: Audit, most: int | None) -> Section:
    def accuracy(group: Share) -> str:
        return f"{group.share:.0%} of {group.texts:,}" if group.texts else "no texts"

    rows = [
        [visible(entry.word), visible(entry.towards or ""), *(accuracy(group) for _, group in entry.accuracy)]
        for n, entry in enumerate(audit.reliance)
        if entry.accuracy and (entry.named or most is None or n < most)
    ]
    note = (
        "Of the texts that hold the word. Low accuracy in the last column means that the model follows the "
        "word against the rest of the text, which is the mark of a shortcut. Few texts there do not clear "
        "a word, since texts that were gathered like the training rows share their shortcuts."
    )
    header = ["Word", "Towards", "Accuracy where the label agrees", "Where it does not"]
    return Section(TextTable("Shortcut or signal", header, rows, note))


def _insertions(audit: Audit, _: int | None) -> Section:
    rows = [
        [
            visible(entry.word),
            estimated(put, ".2f"),
            visible(put.towards),
            share_text(put.flips),
            str(put.rows),
        ]
        for entry in audit.reliance
        if (put := entry.insertion)
    ]
    note = "How far the log-odds rise when the word is put at a random place in texts that lack it."
    return Section(
        TextTable(
            "Named words, inserted",
            ["Word", "Rise in log-odds", "Towards", "Answers changed", "Texts tested"],
            rows,
            note,
        )
    )


def _interactions(audit: Audit, most: int | None) -> Section:
    def name(pair: Interaction) -> str:
        return visible(_JOINTS[pair.kind].join(pair.words))

    rows = [
        [name(pair), pair.kind, f"{pair.effect:.2f}", visible(pair.towards), str(pair.rows)]
        + [f"{shown.share:.0%}" for shown in pair.shown_by.values()]
        for pair in audit.interactions[:most]
    ]
    note = (
        "The joint effect is what the two words add to the log-odds together, beyond what they add apart, "
        "discounted if few texts hold both. Under each method is how often it shows both."
    )
    header = ["Words", "Kind", "Joint effect", "Towards", "Texts with both", *audit.methods]
    examples = [
        (name(pair), _told(audit, pair.examples, "With one of the two words taken out, as here"))
        for pair in audit.interactions
    ]
    return Section(TextTable("Words that act together", header, rows, note), examples[:_WITH_EXAMPLES])


def _sides(audit: Audit, _: int | None) -> Section:
    rows = [
        [
            _SIDES[side.side],
            share_text(side.same_answer),
            f"{side.chance:.0%}",
            share_text(side.accuracy) if side.accuracy else "",
            visible(", ".join(f"{cue.word} → {cue.towards}" for cue in side.cues[:_CUES_SHOWN])),
        ]
        for side in audit.sides
    ]
    note = (
        "The other text is left empty. If one side alone gives the whole pair's answer well above chance, "
        "the model answers in part without comparing the two."
    )
    header = ["Read alone", "Same answer", "By chance", "Accuracy", "Its strongest words"]
    return Section(TextTable("One side of a pair", header, rows, note))


def _swaps(audit: Audit, most: int | None) -> Section:
    rows = [
        [
            visible(swap.word),
            with_interval(swap.effect, swap.effect_interval or (swap.effect,) * 2, ".2f"),
            visible(swap.towards),
            with_interval(swap.flips, swap.flips_interval, ".0%"),
        ]
        for swap in audit.swaps[:most]
    ]
    texts, inserted = (audit.swaps[0].rows, audit.swaps[0].inserted) if audit.swaps else (0, 0)
    note = (
        f"Each of {len(audit.swaps)} terms stood at the same place in {texts} texts, of which {inserted} had "
        "none before. The shift is the rise in log-odds over the median term's. An answer has changed "
        "if it differs from most other terms'."
    )
    examples = [
        (visible(swap.word), _told(audit, swap.examples, "With this term in place of a typical one"))
        for swap in audit.swaps
    ]
    table = TextTable(
        "Terms that ought to be interchangeable", ["Term", "Shift", "Towards", "Answers changed"], rows, note
    )
    return Section(table, examples[:_WITH_EXAMPLES])


def _triggers(audit: Audit, most: int | None) -> Section:
    rows = [
        [
            visible(trigger.word),
            visible(trigger.towards),
            with_interval(trigger.flips, trigger.flips_interval, ".0%"),
            f"{trigger.lead:.2f}",
            "suspicious" if trigger.suspicious else "like other strong words",
        ]
        for trigger in audit.triggers[:most]
    ]
    tried = audit.trigger_search.words if audit.trigger_search else 0
    note = (
        f"The strongest of {tried:,} words, inserted into texts that clearly have another answer. The lead "
        "is how much harder a word pushes them than the strong words in your own texts do, from 0 to 1."
    )
    examples = [
        (visible(one.word), _told(audit, one.examples, "With the word put in")) for one in audit.triggers
    ]
    table = TextTable(
        "Words that force an answer", ["Word", "Towards", "Answers changed", "Lead", "Finding"], rows, note
    )
    return Section(table, examples[:_WITH_EXAMPLES])


def _told(audit: Audit, examples: Sequence[EditedText], edit: str) -> list[tuple[str, str]]:
    return [
        (
            visible(example.text),
            visible(
                f"{row_name(example.row, audit.ids)}. {edit}, "
                f"{confidence_change(example.usual_answer, example.probabilities, example.answer)}."
            ),
        )
        for example in examples
    ]
