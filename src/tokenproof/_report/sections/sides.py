from tokenproof._audit.figures import Audit
from tokenproof._document.blocks import Block, Section, Table
from tokenproof._document.listing import Listing
from tokenproof._document.phrases import share_text

_CUES_SHOWN = 8


def section(audit: Audit) -> list[Block]:
    rows = [
        [
            "First text" if side.side == "text" else "Second text",
            share_text(side.same_answer),
            f"{side.chance:.0%}",
            share_text(side.accuracy) if side.accuracy else "",
            ", ".join(f"{cue.word} → {cue.towards}" for cue in side.cues[:_CUES_SHOWN]),
        ]
        for side in audit.sides
    ]
    note = (
        "The other text is left empty. If one side alone gives the whole pair's answer well above chance, "
        "the model answers in part without comparing the two."
    )
    header = ["Read alone", "Same answer", "By chance", "Accuracy", "Its strongest words"]
    return [Section("One side of a pair", [Table(header, rows, note)])]


def listings(audit: Audit) -> dict[str, Listing]:
    rows = []
    for one in audit.sides:
        accuracy = one.accuracy.share if one.accuracy else None
        cues = ", ".join(f"{cue.word} ({cue.towards})" for cue in one.cues)
        rows.append((one.side, one.same_answer.share, one.chance, accuracy, one.same_answer.texts, cues))
    return {"sides": Listing.of("side same_answer chance accuracy rows cues", rows)}
