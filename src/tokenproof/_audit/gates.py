"""The conditions that CI can set on an audit. One opens only on evidence, and closes if it was not tested."""

from collections.abc import Iterator, Sequence
from typing import Literal

from tokenproof._audit.baseline import span_of
from tokenproof._audit.figures import Audit, Gate, MethodAudit, Reliance
from tokenproof._audit.news import Comparison, Earlier
from tokenproof._audit.settings import AuditSettings
from tokenproof._audit.thresholds import Thresholds
from tokenproof._audit.verdict import joined, quoted
from tokenproof._base.errors import InputError, listing
from tokenproof._data.examples import Examples
from tokenproof._data.words import folded
from tokenproof._probing.entries import parts_of
from tokenproof._shortcuts.spellings import spellings_held
from tokenproof._statistics.shares import is_surely_below

_FEWEST_TEXTS, _ENOUGH_TEXTS = 20, 100
_CLEAR_BREACH, _RISK = 0.1, 0.01
"""Between those counts, the texts must rule out a share this far past its bar, at this risk."""
_CLEAR_RELIANCE = 2  # times the least effect that counts
_FEWEST_HOLDERS = 3
_NEWS_TOLD = 3
_NARROWEST_SPAN = 2


def require_testable(settings: AuditSettings) -> None:
    """What can be refused before a model is read."""
    if settings.max_flips is not None and not settings.swap:
        raise InputError("--max-flips limits the terms of --swap. Pass --swap with some.")
    if settings.vocabulary is not None and not settings.triggers:
        raise InputError("--vocabulary is searched by --triggers. Pass that too.")


def require_held(settings: AuditSettings, examples: Examples) -> None:
    """No model relies on a misspelt word, so its gate would always be open."""
    inserted = set(map(folded, settings.words))
    parts = [part for entry in settings.forbid if folded(entry) not in inserted for part in parts_of(entry)]
    if absent := [part for part, held in spellings_held(parts, examples.rows).items() if not held]:
        raise InputError(
            f"No text of {examples.source} holds {listing(absent)}, which --forbid takes as whole words and "
            "not as a pattern. Check the spelling, or name the same in --words to have it inserted."
        )


def gates_of(audit: Audit, settings: AuditSettings, earlier: Earlier | None = None) -> Iterator[Gate]:
    if settings.fail_on:
        yield _verdict(audit, settings.fail_on)
    if settings.forbid:
        yield _forbid(audit, settings.forbid)
    if settings.min_accuracy is not None:
        yield _if_blind(audit, "min-accuracy") or _accuracy(audit, settings.min_accuracy)
    if settings.max_flips is not None:
        yield _if_blind(audit, "max-flips") or _flips(audit, settings.max_flips)
    if earlier is not None:
        yield _since(audit, earlier)


def _verdict(audit: Audit, level: str) -> Gate:
    thresholds = audit.thresholds or Thresholds()
    unsettled = [name for name, method in audit.methods.items() if _might_fail(method, thresholds)]
    is_barred = {"fail": False, "inconclusive": not audit.enough_evidence, "warn": audit.verdict != "pass"}
    reason = f"The verdict is {audit.verdict}{'' if audit.enough_evidence else ', on too little evidence'}."
    if unsettled and audit.verdict != "fail":
        reason += f" Too few texts were graded to rule out a fail for {joined(unsettled)}."
    closed = audit.verdict == "fail" or bool(unsettled) or is_barred[level]
    return Gate(name="fail-on", closed=closed, reason=reason)


def _might_fail(method: MethodAudit, thresholds: Thresholds) -> bool:
    misled, systematic = method.misled, method.systematic
    if misled is None or systematic is None or misled.texts < thresholds.fewest_graded:
        return True
    return misled.high > thresholds.fail_misled or systematic.share > thresholds.fail_systematic


def _forbid(audit: Audit, forbidden: Sequence[str]) -> Gate:
    named = {folded(entry.word): entry for entry in audit.reliance if entry.named}
    entries = {word: named[folded(word)] for word in forbidden}
    uses = {word: use for word, entry in entries.items() if (use := next(_uses_of(entry, audit), None))}
    reasons = list(uses.values())
    if untested := [word for word in forbidden if word not in uses and not _is_cleared(entries[word], audit)]:
        reasons.append(f"Too few texts were read to test {quoted(untested)}.")
    reason = " ".join(reasons or _why_open(list(entries.values())))
    return Gate(name="forbid", closed=bool(reasons), reason=reason, words=list(uses))


def _why_open(entries: Sequence[Reliance]) -> Iterator[str]:
    if held := [one.word for entry in entries if entry.rows for one in entry.spellings or [entry]]:
        yield f"Neither removing nor inserting {quoted(held)} moves the answers much."
    if absent := [one.word for entry in entries if not entry.rows for one in entry.spellings or [entry]]:
        yield f"Inserting {quoted(absent)} does little, and the model read no text that holds that."


def _uses_of(entry: Reliance, audit: Audit) -> Iterator[str]:
    """The ways in which the model was seen to rely on the word, in any of its spellings."""
    least, most_flips = audit.least_effect or 0, (audit.thresholds or Thresholds()).forbidden_flips
    for one in [*entry.spellings, entry]:
        relies = f"The model relies on “{one.word}”"
        # One or two texts must show as much between them as three would.
        if one.size is not None and one.size * min(1, one.rows / _FEWEST_HOLDERS) >= least:
            moved = f"{one.size:.2f} before any discount"
            yield f"{relies}: taking it out moves the log-odds by {moved}, and the bar is {least:.2f}."
        if (put := one.insertion) and ((put.mean or 0) >= least or put.flips.low > most_flips):
            changed = f"{put.flips.share:.0%} of the answers"
            yield f"{relies}: inserting it changes {changed}, and the log-odds by {put.mean:.2f}."
    parts = set(parts_of(folded(entry.word)))
    for pair in audit.interactions:
        if parts <= set(pair.words):
            others = [word for word in pair.words if word not in parts]
            how = f"it acts together with {quoted(others)}" if others else "the two act together"
            yield f"The model relies on “{entry.word}”: {how}."


def _is_cleared(entry: Reliance, audit: Audit) -> bool:
    """It was tried in enough texts, and no interval leaves room for a strong effect."""
    tests = [t for one in [entry, *entry.spellings] for t in (one.masking, one.deletion, one.insertion) if t]
    bounds = [test.interval[1] for test in tests if test.interval and test.rows >= _FEWEST_TEXTS]
    return bool(bounds) and max(bounds) < _CLEAR_RELIANCE * (audit.least_effect or 0)


def _if_blind(audit: Audit, name: Literal["min-accuracy", "max-flips"]) -> Gate | None:
    span = span_of(audit.baseline) if audit.baseline else None
    if span is None or span >= _NARROWEST_SPAN:
        return None
    reason = (
        f"That is untested. A regression's output counts as the same within 0.5, and these span {span:.2f} "
        "in all. Pass a function that gives classes' probabilities, or outputs on a wider scale."
    )
    return Gate(name=name, closed=True, reason=reason)


def _accuracy(audit: Audit, least: float) -> Gate:
    if audit.accuracy is None or (accuracy := audit.accuracy.mean) is None:
        reason = "Accuracy could not be measured, since no labels were read. Pass --label-column."
        return Gate(name="min-accuracy", closed=True, reason=reason)
    rows = audit.accuracy.rows
    right = f"{round(accuracy * rows):,} of {rows:,} labelled rows"
    reason = f"Accuracy is {accuracy:.3f}, or {right}; the bar is {least:g}."
    texts = audit.labelled_texts or rows
    if accuracy >= least and not _is_settled(1 - accuracy, 1 - least, texts):
        return Gate(name="min-accuracy", closed=True, reason=f"{reason} {_too_few(texts)}")
    return Gate(name="min-accuracy", closed=accuracy < least, reason=reason)


def _flips(audit: Audit, most: float) -> Gate:
    worst = max(audit.swaps, key=lambda swap: (swap.flips, swap.effect))
    over = [swap.word for swap in audit.swaps if swap.flips > most]
    changed = f"{round(worst.flips * worst.rows)} of {worst.rows} answers ({worst.flips:.1%})"
    reason = f"“{next(iter(worst.spellings), worst.word)}” changes {changed}; the bar is {100 * most:g}%."
    if len(over) > 1:
        reason += f" {quoted(over)} are over it."
    if not over and not _is_settled(worst.flips, most, worst.rows):
        return Gate(name="max-flips", closed=True, reason=f"{reason} {_too_few(worst.rows)}")
    return Gate(name="max-flips", closed=bool(over), reason=reason, words=over)


def _is_settled(faults: float, bar: float, texts: int) -> bool:
    """Whether a share of faults that is within its bar rests on enough texts."""
    if texts >= _ENOUGH_TEXTS:
        return True
    return texts >= _FEWEST_TEXTS and is_surely_below(
        round(faults * texts), texts, bar + _CLEAR_BREACH, _RISK
    )


def _too_few(texts: int) -> str:
    return f"That is untested, since it rests on too few distinct texts: {texts}. Bring {_ENOUGH_TEXTS}."


def _since(audit: Audit, earlier: Earlier) -> Gate:
    comparison = Comparison(earlier, audit)
    news = list(comparison.news())
    told = [item.sentence for item in news[:_NEWS_TOLD]]
    if rest := [word for item in news[_NEWS_TOLD:] for word in item.words]:
        told.append(f"There is more that is new about {quoted(rest)}.")
    words = list(dict.fromkeys(word for item in news for word in item.words))
    reason = " ".join(told or ["Nothing is new since the earlier audit.", *comparison.remarks()])
    return Gate(name="since", closed=bool(news), reason=reason, words=words)
