"""The conditions that CI can set on an audit. One that could not be tested does not pass."""

from collections.abc import Iterator, Sequence

from tokenproof._audit.figures import Audit, Gate, Reliance
from tokenproof._audit.news import news_since
from tokenproof._audit.thresholds import Thresholds
from tokenproof._audit.verdict import quoted
from tokenproof._data.words import folded
from tokenproof._errors import InputError
from tokenproof._probing.entries import parts_of
from tokenproof._settings import AuditSettings
from tokenproof._shortcuts import insertions, swaps

_FEWEST_HOLDERS = 3
_NEWS_TOLD = 3


def require_testable(settings: AuditSettings) -> None:
    """What can be refused before a file or a model is read."""
    if settings.max_flips is not None and not settings.swap:
        raise InputError("--max-flips limits the terms of --swap. Pass --swap with some.")
    if settings.vocabulary is not None and not settings.triggers:
        raise InputError("--vocabulary is searched by --triggers. Pass that too.")


def gates_of(audit: Audit, settings: AuditSettings, earlier: Audit | None) -> Iterator[Gate]:
    if settings.fail_on:
        yield _verdict(audit, settings.fail_on)
    if settings.forbid:
        yield _forbid(audit, settings.forbid)
    if settings.min_accuracy is not None:
        yield _accuracy(audit, settings.min_accuracy)
    if settings.max_flips is not None:
        yield _flips(audit, settings.max_flips)
    if earlier is not None:
        yield _since(audit, earlier)


def _verdict(audit: Audit, level: str) -> Gate:
    closed = {
        "warn": audit.verdict != "pass",
        "inconclusive": audit.verdict == "fail" or not audit.enough_evidence,
        "fail": audit.verdict == "fail",
    }[level]
    evidence = "" if audit.enough_evidence else ", on too little evidence"
    return Gate(name="fail-on", closed=closed, reason=f"The verdict is {audit.verdict}{evidence}.")


def _forbid(audit: Audit, forbidden: Sequence[str]) -> Gate:
    entries = {folded(entry.word): entry for entry in audit.reliance if entry.named}
    uses = {word: use for word in forbidden if (use := _use_of(entries[folded(word)], audit))}
    untested = [word for word in forbidden if word not in uses and not _is_tested(entries[folded(word)])]
    reasons = [f"The model relies on “{word}”: {use}." for word, use in uses.items()]
    if untested:
        reasons.append(f"Too few texts were read to test {quoted(untested)}.")
    reason = " ".join(reasons or _why_open([entries[folded(word)] for word in forbidden]))
    return Gate(name="forbid", closed=bool(reasons), reason=reason, words=list(uses))


def _why_open(entries: Sequence[Reliance]) -> Iterator[str]:
    if held := [entry.word for entry in entries if entry.rows]:
        yield f"Neither removing nor inserting {quoted(held)} moves the answers much."
    if absent := [entry.word for entry in entries if not entry.rows]:
        yield f"Inserting {quoted(absent)} does little, but no text holds that, so check the spelling."


def _use_of(entry: Reliance, audit: Audit) -> str | None:
    """How the model was seen to rely on the word, if it was."""
    least, thresholds = audit.least_effect or 0, audit.thresholds or Thresholds()
    if entry.rows >= _FEWEST_HOLDERS and (entry.size or 0) >= least:
        moved = f"{entry.size:.2f} before any discount"
        return f"taking it out moves the log-odds by {moved}, and the bar is {least:.2f}"
    if (put := entry.insertion) and ((put.mean or 0) >= least or put.flips.low > thresholds.forbidden_flips):
        return (
            f"inserting it changes {put.flips.share:.0%} of the answers, and the log-odds by {put.mean:.2f}"
        )
    named = set(parts_of(folded(entry.word)))
    for pair in audit.interactions:
        if named <= set(pair.words):
            others = [word for word in pair.words if word not in named]
            return f"it acts together with {quoted(others)}" if others else "the two act together"
    return None


def _is_tested(entry: Reliance) -> bool:
    return max(entry.rows, entry.insertion.rows if entry.insertion else 0) >= insertions.FEWEST_TEXTS


def _accuracy(audit: Audit, least: float) -> Gate:
    if audit.accuracy is None or audit.accuracy.mean is None:
        reason = "Accuracy could not be measured, since no labels were read. Pass --label-column."
        return Gate(name="min-accuracy", closed=True, reason=reason)
    reason = f"Accuracy is {audit.accuracy.mean:.3f} on {audit.accuracy.rows:,} texts; the bar is {least:g}."
    return Gate(name="min-accuracy", closed=audit.accuracy.mean < least, reason=reason)


def _flips(audit: Audit, most: float) -> Gate:
    worst = max(audit.swaps, key=lambda swap: (swap.flips, swap.effect))
    over = [swap.word for swap in audit.swaps if swap.flips > most]
    if worst.rows < swaps.FEWEST_TEXTS:
        reason = f"The terms were swapped in {worst.rows} texts, and a test takes {swaps.FEWEST_TEXTS}."
        return Gate(name="max-flips", closed=True, reason=reason, words=over)
    reason = f"“{worst.word}” changes {worst.flips:.0%} of {worst.rows} answers; the bar is {100 * most:g}%."
    if len(over) > 1:
        reason += f" {quoted(over)} are over it."
    return Gate(name="max-flips", closed=bool(over), reason=reason, words=over)


def _since(audit: Audit, earlier: Audit) -> Gate:
    news = list(news_since(earlier, audit))
    told = [item.sentence for item in news[:_NEWS_TOLD]]
    if rest := [word for item in news[_NEWS_TOLD:] for word in item.words]:
        told.append(f"There is more that is new about {quoted(rest)}.")
    words = list(dict.fromkeys(word for item in news for word in item.words))
    reason = " ".join(told) or "Nothing is new since the earlier audit."
    return Gate(name="since", closed=bool(news), reason=reason, words=words)
