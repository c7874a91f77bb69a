"""A text beside its rewording."""

from tokenproof._document.blocks import Mark, Passage, Quote
from tokenproof._perturb.figures import PerturbedRow

_EDITS_NAMED = 8


def reworded(row: PerturbedRow, prefix: str = "") -> Quote:
    """The edits are underlined in both."""
    growths = {(edit.segment, edit.start): len(edit.new) - len(edit.old) for edit in row.edits}
    before, after, shift = [], [], [0, 0]
    for word in row.words:
        is_edit, start = (word.segment, word.start) in growths, word.start + shift[word.segment]
        shift[word.segment] += growths.get((word.segment, word.start), 0)
        if word.before is not None:
            before.append(Mark(word.start, word.end, word.before, is_edit, word.segment))
        if word.after is not None:
            after.append(Mark(start, word.end + shift[word.segment], word.after, is_edit, word.segment))
    passages = [
        Passage(row.text, before, row.pair, row.truncated, "Original"),
        Passage(row.perturbed, after, row.perturbed_pair, row.truncated, "Reworded"),
    ]
    swaps = ", ".join(f"{edit.old} → {edit.new}" for edit in row.edits[:_EDITS_NAMED])
    caption = f"{prefix}Row {row.row + 1} · {row.prediction} both times · correlation {row.pcc:.2f} · {swaps}"
    return Quote(passages, caption + ", …" * (len(row.edits) > _EDITS_NAMED))
