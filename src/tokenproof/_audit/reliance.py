"""The words that move the answers: each is taken out of its texts whole, by masking and by deletion."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from tokenproof._audit.figures import Reliance, RemovalExample
from tokenproof._models.head import Labels
from tokenproof._probing.edits import Probe, in_turns
from tokenproof._probing.measurements import Measurements, Prober
from tokenproof._shortcuts.figures import AccuracyByLabel
from tokenproof._shortcuts.shifts import PRIOR_ROWS, log_odds_by_direction, shrunk, strongest
from tokenproof._statistics.bootstrap import estimate
from tokenproof._statistics.shares import share_of

Removals = list[tuple[Probe, Probe]]
"""For each text that holds a word, the word masked and the word deleted."""

TopWords = Callable[[int], dict[str, list[str]]]
"""For a row of the source, the words that each method shows first."""

_SHORTLIST, _EXAMPLES = 40, 2
_FEWEST_ROWS, _MOST_ROWS = 3, 40


def probe_reliance(prober: Prober, budget: float) -> list[str]:
    """Measures the words whose effects were largest so far in their other texts too, and returns them."""
    shortlist = _shortlist(prober.measured)
    by_word = list(removals_of(prober.measured, shortlist).values())
    for rows, allowance in ((_FEWEST_ROWS, 2 * budget), (_MOST_ROWS, budget / 2)):
        pairs = in_turns(removals[:rows] for removals in by_word)
        prober.measure((probe for pair in pairs for probe in pair), "Measuring reliance", allowance)
    return shortlist


def removals_of(measured: Measurements, words: Sequence[str]) -> dict[str, Removals]:
    texts = list(enumerate(measured.texts))
    return {word: removals({i: t.places[word] for i, t in texts if word in t.places}) for word in words}


def removals(places: Mapping[int, Sequence[int]]) -> Removals:
    return [(Probe.removing(i, at, "mask"), Probe.removing(i, at, "delete")) for i, at in places.items()]


def reliance_on(
    word: str,
    removals: Removals,
    measured: Measurements,
    *,
    labels: Labels | None,
    top_words: TopWords,
    named: bool,
    seed: int,
) -> Reliance:
    done = [pair for pair in removals if pair[0] in measured and pair[1] in measured]
    if not done:
        nothing = estimate([], seed)
        unknown: dict[str, Any] = dict.fromkeys(("effect", "towards", "size", "flips"))
        return Reliance(word=word, named=named, rows=0, masking=nothing, deletion=nothing, **unknown)
    head, rows = measured.head, len(done)
    intact = measured.intact[[masked.text for masked, _ in done]]
    without = [measured.logits(probes) for probes in zip(*done, strict=True)]
    before, after = (log_odds_by_direction(head, z) for z in (intact, np.stack(without)))
    towards, falls = strongest({name: before[name] - after[name] for name in before})
    masking, deletion = (estimate(values.tolist(), seed) for values in falls)
    flips = np.array([head.flips(logits, intact) for logits in without])
    return Reliance(
        word=word,
        named=named,
        effect=shrunk(falls.mean(), rows),
        towards=towards,
        rows=rows,
        masking=masking,
        deletion=deletion,
        size=np.abs(falls).mean(),
        flips=flips.mean(),
        accuracy=_accuracy_by_label(measured, [masked.text for masked, _ in removals], labels, towards),
        examples=[
            _example(done[row][removal], measured, top_words) for row, removal in _clearest(falls, flips)
        ],
    )


def _clearest(falls: np.ndarray, flips: np.ndarray) -> list[tuple[int, int]]:
    """Texts in which the word has its effect, each with a removal that shows it: deletion if that will do."""
    masked, deleted = falls
    removals = ((flips[1] >= flips[0]) & (deleted >= masked / 2)).astype(int)
    rows = np.arange(len(removals))
    fall, flip = falls[removals, rows], flips[removals, rows]
    order = [row for row in np.lexsort((-fall, ~flip)).tolist() if fall[row] >= falls.mean() > 0]
    return [(row, int(removals[row])) for row in order[:_EXAMPLES]]


def _example(probe: Probe, measured: Measurements, top_words: TopWords) -> RemovalExample:
    head, text = measured.head, measured.texts[probe.text]
    passage, (logits,) = text.around(probe.words[0]), measured.logits([probe])
    return RemovalExample(
        row=text.example.row,
        text=passage.text,
        spans=[span for index, span in passage.spans.items() if index in probe.words],
        removal="mask" if probe.operation == "mask" else "delete",
        usual_answer=measured.answer(probe.text),
        answer=head.answer(logits),
        probabilities=head.confidence_in(measured.classes[probe.text], measured.intact[probe.text], logits),
        top_words=top_words(text.example.row),
    )


def _accuracy_by_label(
    measured: Measurements, holders: list[int], labels: Labels | None, towards: str
) -> AccuracyByLabel | None:
    """A shortcut is right where the label agrees with it, and wrong where it does not."""
    head = measured.head
    holders, gold = measured.labelled(holders, labels)
    if not holders or not head.has_classes:
        return None
    correct = head.correct(measured.intact[holders], gold)
    agrees = head.favours(gold, head.directions()[towards])
    agreeing, disagreeing = (
        share_of(int(correct[rows].sum()), int(rows.sum())) for rows in (agrees, ~agrees)
    )
    return AccuracyByLabel(agreeing=agreeing, disagreeing=disagreeing)


def _shortlist(measured: Measurements) -> list[str]:
    sizes: dict[str, dict[int, float]] = defaultdict(dict)
    for probe in measured:
        words = {
            measured.texts[probe.text].words[n] for n in probe.words if probe.operation in ("mask", "replace")
        }
        if len(words) == 1:
            sizes[words.pop()][probe.text] = abs(measured.fall(probe))
    effects = {word: sum(by_text.values()) / (len(by_text) + PRIOR_ROWS) for word, by_text in sizes.items()}
    return sorted(effects, key=lambda word: -effects[word])[:_SHORTLIST]
