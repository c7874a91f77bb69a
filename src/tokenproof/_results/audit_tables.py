"""Each of an audit's lists as flat records, for data frames and CSV."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from tokenproof._audit.figures import Audit, Discrepancy, Excerpt, Gate, RemovalExample
from tokenproof._results.tables import TableRow
from tokenproof._shortcuts.figures import EditedText

_Rows = Iterator[tuple[Any, ...]]


class Listing(NamedTuple):
    columns: Sequence[str]
    records: list[TableRow]


def listings(audit: Audit, gates: Iterable[Gate] = ()) -> dict[str, Listing]:
    def listing(columns: str, rows: Callable[[Audit], _Rows], *more: str) -> Listing:
        names = [*columns.split(), *more]
        return Listing(names, [dict(zip(names, cells, strict=True)) for cells in rows(audit)])

    return {
        "reliance": listing(
            "word effect towards rows masking deletion size flips named insertion insertion_towards "
            "insertion_flips agreeing_rows agreeing_accuracy disagreeing_rows disagreeing_accuracy",
            _reliance,
        ),
        "methods": listing("method verdict misled misled_low misled_high systematic texts reason", _methods),
        "findings": listing("method kind word position rows wrong effect shown relied q_value", _findings),
        "interactions": listing(
            "first second kind effect towards synergy rows",
            _interactions,
            *(f"shown_by_{name}" for name in audit.methods),
        ),
        "sides": listing("side same_answer chance accuracy rows cues", _sides),
        "swaps": listing(
            "word effect effect_low effect_high towards flips flips_low flips_high rows", _swaps
        ),
        "triggers": listing("word towards flips flips_low flips_high effect lead suspicious rows", _triggers),
        "examples": listing("list subject method row id text usual_answer answer", _examples),
        "gates": listing("name closed reason", lambda _: ((g.name, g.closed, g.reason) for g in gates)),
    }


def quoted_rows(audit: Audit) -> set[int]:
    return {example.row for *_, example in _quoted(audit)}


def _reliance(audit: Audit) -> _Rows:
    for entry in audit.reliance:
        removal = entry.masking.mean, entry.deletion.mean, entry.size, entry.flips
        put = entry.insertion
        insertion = (put.mean, put.towards, put.flips.share) if put else (None,) * 3
        groups = (entry.accuracy.agreeing, entry.accuracy.disagreeing) if entry.accuracy else ()
        by_label = [cell for one in groups for cell in (one.texts, one.share if one.texts else None)]
        named = entry.word, entry.effect, entry.towards, entry.rows
        yield (*named, *removal, entry.named, *insertion, *(by_label or [None] * 4))


def _methods(audit: Audit) -> _Rows:
    for name, method in audit.methods.items():
        misled, systematic = method.misled, method.systematic
        harm = (
            (misled.share, misled.low, misled.high, systematic.share, misled.texts)
            if misled and systematic and misled.texts
            else (None,) * 5
        )
        yield name, method.verdict, *harm, " ".join(reason.text for reason in method.reasons)


def _discrepancies(audit: Audit) -> Iterator[tuple[str, str, str | None, int | None, Discrepancy]]:
    for name, method in audit.methods.items():
        yield from ((name, "concealed", one.word, None, one) for one in method.concealed)
        yield from ((name, "decoy", one.word, None, one) for one in method.decoys)
        yield from ((name, "position", None, one.position, one) for one in method.positions)


def _findings(audit: Audit) -> _Rows:
    for *subject, one in _discrepancies(audit):
        yield *subject, one.rows, one.wrong, one.effect, one.shown, one.relied, one.q_value


def _interactions(audit: Audit) -> _Rows:
    for pair in audit.interactions:
        shown = (pair.shown_by[name].share for name in audit.methods)
        yield *pair.words, pair.kind, pair.effect, pair.towards, pair.synergy.mean, pair.rows, *shown


def _sides(audit: Audit) -> _Rows:
    for one in audit.sides:
        accuracy = one.accuracy.share if one.accuracy else None
        cues = ", ".join(f"{cue.word} ({cue.towards})" for cue in one.cues)
        yield one.side, one.same_answer.share, one.chance, accuracy, one.same_answer.texts, cues


def _swaps(audit: Audit) -> _Rows:
    for swap in audit.swaps:
        effect = swap.effect, *(swap.effect_interval or (None, None))
        yield swap.word, *effect, swap.towards, swap.flips, *swap.flips_interval, swap.rows


def _triggers(audit: Audit) -> _Rows:
    for one in audit.triggers:
        yield (
            one.word,
            one.towards,
            one.flips,
            *one.flips_interval,
            one.effect,
            one.lead,
            one.suspicious,
            one.rows,
        )


def _quoted(
    audit: Audit,
) -> Iterator[tuple[str, str | None, str | None, Excerpt | EditedText | RemovalExample]]:
    """Each example, after its list, its subject and its method."""
    for name, kind, word, position, found in _discrepancies(audit):
        yield from ((kind, word or str(position), name, example) for example in found.examples)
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


def _examples(audit: Audit) -> _Rows:
    for *about, one in _quoted(audit):
        if isinstance(one, Excerpt):
            answers = one.prediction, one.edit.answer if one.edit else None
        else:
            answers = one.usual_answer, one.answer
        yield *about, one.row, audit.ids.get(one.row), one.text, *answers
