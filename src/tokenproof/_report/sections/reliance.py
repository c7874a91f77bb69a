from collections.abc import Callable, Mapping, Sequence

from tokenproof._audit.figures import Audit, Reliance, RemovalExample
from tokenproof._document.blocks import Block, Mark, Passage, Quote, Section, Table
from tokenproof._document.listing import Listing
from tokenproof._document.phrases import LOG_ODDS, confidence_change, estimated, quoted, row_name, share_text
from tokenproof._shortcuts.shifts import PRIOR_ROWS

_BRIEF_ROWS, _OPEN_EXAMPLES = 10, 3


def section(audit: Audit) -> list[Block]:
    if not (entries := audit.reliance):
        return []
    examples = (
        Section(
            f"Examples for “{entry.word}”",
            [_quote(example, audit.ids) for example in entry.examples],
            "detail" if place < _OPEN_EXAMPLES else "folded",
            entry.word,
        )
        for place, entry in enumerate(entries)
    )
    evidence: list[Block] = [
        "Relying on a word is no fault in itself. Whether the model should is for you to judge.",
        _falls(entries),
        Section("Named words, inserted", [_insertions(entries)]),
        Section("Shortcut or signal", [_by_label(entries)]),
        *examples,
        Section("How each effect was worked out", [_effects(entries)], "folded"),
    ]
    return [*_strongest(audit), Section("What the model relies on", evidence)]


def _strongest(audit: Audit) -> list[Block]:
    if not (entry := next((entry for entry in audit.reliance if entry.effect), None)):
        return []
    texts = "the one text" if entry.rows == 1 else f"{entry.rows:,} texts"
    return [
        f"The model relies most on “{entry.word}”, which pushes it towards {entry.towards}. It was taken out "
        f"of {texts}, and the answer changed {entry.flips:.0%} of the time.",
        *(_quote(example, audit.ids) for example in entry.examples[:1]),
    ]


def _quote(example: RemovalExample, ids: Mapping[int, str]) -> Quote:
    edit = "masked" if example.removal == "mask" else "deleted"
    outcome = confidence_change(example.usual_answer, example.probabilities, example.answer)
    shown = "".join(f" {name} highlights {quoted(words)}." for name, words in example.top_words.items())
    passage = Passage(example.text, [Mark(*span, underlined=True) for span in example.spans])
    caption = f"{row_name(example.row, ids)}. When the marked word is {edit}, {outcome}.{shown}"
    return Quote([passage], caption)


def _table(
    entries: Sequence[Reliance], header: list[str], cells: Callable[[Reliance], list[str]], note: str
) -> Table:
    """Cut short, it still has the words that were asked for."""
    rows = list(map(cells, entries))
    brief = [row for place, row in enumerate(rows) if place < _BRIEF_ROWS or entries[place].named]
    return Table(header, rows, note, brief, of_words=True)


def _falls(entries: Sequence[Reliance]) -> Table:
    """It shows the fall itself, since a discounted effect is not on the scale of log-odds."""

    def cells(entry: Reliance) -> list[str]:
        name = entry.word + " *" * entry.named
        if entry.masking.mean is None or entry.deletion.mean is None:
            return [name, "never occurs", "", "", "0"]
        fall = (entry.masking.mean + entry.deletion.mean) / 2
        return [name, f"{fall:.2f}", entry.towards or "", f"{entry.flips:.0%}", str(entry.rows)]

    note = (
        f"The fall is in log-odds, when the word is taken out. {LOG_ODDS} "
        "A fall that rests on few texts stands lower in the list."
    )
    note += " * Named with --words or --forbid." * any(entry.named for entry in entries)
    return _table(entries, ["Word", "Fall", "Towards", "Answers changed", "Texts tested"], cells, note)


def _insertions(entries: Sequence[Reliance]) -> Table:
    rows = [
        [entry.word, estimated(put, ".2f"), put.towards, share_text(put.flips), str(put.rows)]
        for entry in entries
        if (put := entry.insertion)
    ]
    note = "How far the log-odds rise when the word is put at a random place in texts that lack it."
    return Table(["Word", "Rise", "Towards", "Answers changed", "Texts tested"], rows, note, of_words=True)


def _by_label(entries: Sequence[Reliance]) -> Table:
    def cells(entry: Reliance) -> list[str]:
        groups = (group for _, group in entry.accuracy or ())
        shares = (f"{group.share:.0%} of {group.texts:,}" if group.texts else "no texts" for group in groups)
        return [entry.word, entry.towards or "", *shares]

    note = (
        "Of the texts that hold the word. Low accuracy in the last column means that the model follows the "
        "word against the rest of the text, which is the mark of a shortcut. Few texts there do not clear "
        "a word, since texts that were gathered like the training rows share their shortcuts."
    )
    header = ["Word", "Towards", "Accuracy where the label agrees", "Where it does not"]
    return _table([entry for entry in entries if entry.accuracy], header, cells, note)


def _effects(entries: Sequence[Reliance]) -> Table:
    rows = [
        [entry.word, estimated(entry.masking, ".2f"), estimated(entry.deletion, ".2f"), f"{entry.effect:.2f}"]
        for entry in entries
        if entry.effect is not None
    ]
    note = (
        "A word is masked by the model's blank token, and also deleted. Its effect, which orders the list, "
        f"is the mean of the two falls times n / (n + {PRIOR_ROWS}) for n texts tested."
    )
    return Table(["Word", "Fall when masked", "Fall when deleted", "Effect"], rows, note, of_words=True)


def listings(audit: Audit) -> dict[str, Listing]:
    rows = []
    for entry in audit.reliance:
        removal = entry.masking.mean, entry.deletion.mean, entry.size, entry.flips
        put = entry.insertion
        insertion = (put.mean, put.towards, put.flips.share) if put else (None,) * 3
        groups = (entry.accuracy.agreeing, entry.accuracy.disagreeing) if entry.accuracy else ()
        by_label = [cell for one in groups for cell in (one.texts, one.share if one.texts else None)]
        named = entry.word, entry.effect, entry.towards, entry.rows
        rows.append((*named, *removal, entry.named, *insertion, *(by_label or [None] * 4)))
    columns = (
        "word effect towards rows masking deletion size flips named insertion insertion_towards "
        "insertion_flips agreeing_rows agreeing_accuracy disagreeing_rows disagreeing_accuracy"
    )
    return {"reliance": Listing.of(columns, rows)}
