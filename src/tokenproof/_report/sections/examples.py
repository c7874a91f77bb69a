"""Every text that an audit quotes."""

from collections.abc import Iterator

from tokenproof._audit.figures import Audit, Excerpt, RemovalExample
from tokenproof._document.listing import Listing
from tokenproof._report.sections.explanations import findings
from tokenproof._shortcuts.figures import EditedText


def quoted_rows(audit: Audit) -> set[int]:
    return {example.row for *_, example in _quoted(audit)}


def listings(audit: Audit) -> dict[str, Listing]:
    rows = []
    for *about, one in _quoted(audit):
        if isinstance(one, Excerpt):
            answers = one.prediction, one.edit.answer if one.edit else None
        else:
            answers = one.usual_answer, one.answer
        rows.append((*about, one.row, audit.ids.get(one.row), one.text, *answers))
    return {"examples": Listing.of("list subject method row id text usual_answer answer", rows)}


def _quoted(
    audit: Audit,
) -> Iterator[tuple[str, str | None, str | None, Excerpt | EditedText | RemovalExample]]:
    """Each example, after its list, its subject and its method."""
    for name, kind, subject, found, _ in findings(audit):
        yield from ((kind, str(getattr(found, "position", subject)), name, one) for one in found.examples)
    for name, method in audit.methods.items():
        yield from (("misled", None, name, example) for example in method.examples)
    for entry in audit.reliance:
        yield from (("reliance", entry.word, None, example) for example in entry.examples)
    for pair in audit.interactions:
        yield from (("interactions", " + ".join(pair.words), None, example) for example in pair.examples)
    for swap in audit.swaps:
        yield from (("swaps", swap.word, None, example) for example in swap.examples)
    for trigger in audit.triggers:
        yield from (("triggers", trigger.word, None, example) for example in trigger.examples)
