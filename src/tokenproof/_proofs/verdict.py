"""Whether a method's top words hold a cause of one answer. The reader is the audit's."""

from typing import Any

import numpy as np

from tokenproof._probing.substitutes import Editor, Substitutes, WordEffect
from tokenproof._proofs import bars
from tokenproof._proofs.case import Asking, Case, Units
from tokenproof._proofs.quoting import QuotingDisplay
from tokenproof._proofs.reader import Display, Grounds

_STRONGEST_TRIED = 5
_CUES_TRIED, _LARGEST_GROUP = 2, 12  # as in an audit's search for cues that back each other up
_ROUNDING = 1e-4


def verdict_on(display: Display) -> dict[str, Any]:
    """The fields of a `Proof`, once the display's probes are measured."""
    text, grounds = display.grounds.text, display.grounds
    found: dict[str, Any] = {"top_words": list(map(text.spelling, display.shown)), "reason": None}
    if display.misses_the_deciding_words:
        word = text.spelling(text.places[grounds.deciding[0]][0])
        return found | {"verdict": "misleads", "reason": "missed", "word": word}
    if display.leads_with_an_idle_word:
        return found | {"verdict": "misleads", "reason": "idle", "word": text.spelling(display.shown[0])}
    if not any(display.statuses[word] in ("shown", "outdone") for word in grounds.deciding):
        return found | {"verdict": "unproved", "reason": "unconfirmed"}
    relied_on = (n for effect in grounds.relied_on for n in display.shown if text.words[n] == effect.word)
    return found | {"verdict": "holds", "word": next(map(text.spelling, relied_on), None)}


def judged(
    case: Case, needed: Units, natural: Editor, scores: np.ndarray, are_stated: bool
) -> Asking[dict[str, Any]]:
    """`scores` has NaN for a unit that the method gave none."""
    if are_stated and np.isnan(scores).all():
        return {"reason": "not-logged"}
    if (grounds := (yield from _grounds(case, needed))) is None:
        return {"reason": "diffuse"}
    text, is_signed = case.text, bool((scores < 0).any())
    shown = np.nan_to_num(scores) * (case.sign if is_signed else 1)

    def display(support: np.ndarray) -> Display:
        if are_stated:
            return QuotingDisplay(grounds, shown, natural, support, is_signed=True)
        return Display(grounds, shown, natural, support, is_signed, bool(np.isnan(scores).any()))

    # A word is read alone only if it is under suspicion, or is one of those that it is measured against.
    support, top = np.zeros(len(scores)), display(np.zeros(len(scores))).shown
    relied_on = [text.places[effect.word][0] for effect in grounds.relied_on]
    if not top or text.words[top[0]] not in grounds.deciding:
        alone = {n: case.everything - {n} for n in [*top, *relied_on]}
        yield from case.delete(alone.values())
        for n, rest in alone.items():
            support[text.places[text.words[n]]] = case.deletions[case.everything] - case.deletions[rest]
        yield from case.ask(display(support).probes)
    return verdict_on(display(support))


def _grounds(case: Case, needed: Units) -> Asking[Grounds | None]:
    """As in an audit, a word is taken out wherever it stands, and a cue counts without its backups."""
    text, deleter = case.text, Editor(case.measured, Substitutes([case.text], (), 0), "delete")
    singles = {min(units): fall for units, fall in case.deletions.items() if len(units) == 1}
    strongest = sorted(singles, key=lambda n: -singles[n])[:_STRONGEST_TRIED]
    words = list(dict.fromkeys(text.words[n] for n in strongest))
    yield from case.ask(deleter.probe(0, [word]) for word in words)
    tried = {word: WordEffect(word, deleter.effect(0, word), ()) for word in words}
    if 1 < len(needed) <= _LARGEST_GROUP and all(effect.fall < case.margin / 2 for effect in tried.values()):
        group = list(dict.fromkeys(text.words[n] for n in sorted(needed, key=lambda n: -singles.get(n, 0))))
        for word in group[:_CUES_TRIED]:
            backups = tuple(other for other in group if other != word)
            yield from case.ask(deleter.probes(0, word, backups))
            fall = deleter.effect(0, word, backups)
            if word not in tried or fall > tried[word].fall:
                tried[word] = WordEffect(word, fall, backups)
    # An audit goes by the median answer. One text may be a close call, so its largest effect counts too.
    size = max(map(abs, [case.margin, case.deletions[case.everything], *singles.values()]))
    least = max(_ROUNDING, case.measured.head.jitter, min(bars.LEAST_EFFECT, bars.LEAST_EFFECT_SHARE * size))
    return Grounds.of(0, text, list(tried.values()), least, max(1, bars.words_seen(len(text.units))))
