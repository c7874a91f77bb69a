from tokenproof._audit.figures import Audit
from tokenproof._document.blocks import Block, Section, Table
from tokenproof._document.listing import Listing
from tokenproof._document.phrases import with_interval
from tokenproof._report.sections.edits import BRIEF_ROWS, examples_of


def section(audit: Audit) -> list[Block]:
    if not (swaps := audit.swaps):
        return []
    rows = [
        [
            swap.word,
            with_interval(swap.effect, swap.effect_interval, ".2f"),
            swap.towards,
            with_interval(swap.flips, swap.flips_interval, ".0%"),
        ]
        for swap in swaps
    ]
    note = (
        f"Each of {len(swaps)} terms stood at the same place in {swaps[0].rows} texts, of which "
        f"{swaps[0].inserted} had none before. The shift is the rise in log-odds over the median term's. "
        "An answer has changed if it differs from most other terms'."
    )
    worst = max(swaps, key=lambda swap: (swap.flips, swap.effect))
    brief = [
        row
        for place, (swap, row) in enumerate(zip(swaps, rows, strict=True))
        if place < BRIEF_ROWS or swap is worst or swap.effect >= (audit.least_effect or 0)
    ]
    table = Table(["Term", "Shift", "Towards", "Answers changed"], rows, note, brief, of_words=True)
    subjects = ((swap.word, swap.examples) for swap in swaps[:BRIEF_ROWS])
    examples = examples_of(subjects, "With this term in place of a typical one", audit.ids)
    return [
        f"Of {len(swaps)} terms that ought to be interchangeable, “{worst.word}” changes most answers: "
        f"{with_interval(worst.flips, worst.flips_interval, '.0%')}.",
        Section("Terms that ought to be interchangeable", [table, *examples]),
    ]


def listings(audit: Audit) -> dict[str, Listing]:
    rows = []
    for swap in audit.swaps:
        effect = swap.effect, *(swap.effect_interval or (None, None))
        rows.append((swap.word, *effect, swap.towards, swap.flips, *swap.flips_interval, swap.rows))
    columns = "word effect effect_low effect_high towards flips flips_low flips_high rows"
    return {"swaps": Listing.of(columns, rows)}
