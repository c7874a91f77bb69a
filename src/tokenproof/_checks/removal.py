"""What one word does: taken out of its texts whole, by masking and by deletion, and put into others."""

from typing import Any, Literal

import numpy as np

from tokenproof._base.figures import Estimate, Figures, Share
from tokenproof._checks.evidence import Removals
from tokenproof._checks.inquiry import Inquiry
from tokenproof._checks.shifts import log_odds_by_direction, shrunk, strongest
from tokenproof._checks.thresholds import TOP_WORDS_QUOTED
from tokenproof._data.examples import Example
from tokenproof._models.head import Labels
from tokenproof._probing.edits import Probe, inserting_at_random
from tokenproof._probing.measurements import Measurements, Prober
from tokenproof._statistics import estimate, share_of

_EXAMPLES = 2


class RemovalExample(Figures):
    """A text, and what happened when a word was taken out of it."""

    row: int
    text: str
    """Cut to the part around the word."""
    spans: list[tuple[int, int]]
    """Where the word stands in `text`."""
    removal: Literal["mask", "delete"]
    usual_answer: str
    answer: str
    probabilities: tuple[float, float] | None
    """Of `usual_answer`, before and after. None for a regression."""
    top_words: dict[str, list[str]]
    """What a reader of each method sees first. Empty if the text was not explained."""


class Insertion(Estimate):
    """The rise in the log-odds of `towards` when a word is put into texts that lack it."""

    towards: str
    flips: Share


class AccuracyByLabel(Figures):
    """The accuracy on the texts that hold a word."""

    agreeing: Share
    """Where the label is the class that the word argues for."""
    disagreeing: Share


class Reliance(Figures):
    """What taking one word out of a text does to the log-odds of `towards`."""

    word: str
    effect: float | None
    """The mean of both removals, shrunk towards zero if rows are few. None if the word never occurs."""
    towards: str | None
    rows: int
    masking: Estimate
    deletion: Estimate
    size: float | None
    """The mean absolute change. It exceeds the others for a word such as "not", which cuts both ways."""
    flips: float | None
    """The share of removals that change the answer."""
    named: bool
    insertion: Insertion | None = None
    """Only for a named word, in the spelling that does most."""
    spellings: list["Reliance"] = []
    """The figures of each, if a named word has several that the model can tell apart."""
    accuracy: AccuracyByLabel | None = None
    """Only with labels."""
    examples: list[RemovalExample] = []
    """Those in which the word does most."""


def reliance_on(
    word: str,
    removals: Removals,
    measured: Measurements,
    inquiry: Inquiry,
    *,
    named: bool,
    is_prominent: bool = False,
) -> Reliance:
    """The examples of a named or prominent word are explained, if they have not been."""
    done = [pair for pair in removals if pair[0] in measured and pair[1] in measured]
    if not done:
        nothing = estimate([], inquiry.seed)
        unknown: dict[str, Any] = dict.fromkeys(("effect", "towards", "size", "flips"))
        return Reliance(word=word, named=named, rows=0, masking=nothing, deletion=nothing, **unknown)
    head, rows = measured.head, len(done)
    intact = measured.intact[[masked.text for masked, _ in done]]
    without = [measured.logits(probes) for probes in zip(*done, strict=True)]
    before, after = (log_odds_by_direction(head, z) for z in (intact, np.stack(without)))
    towards, falls = strongest({name: before[name] - after[name] for name in before})
    masking, deletion = (estimate(values.tolist(), inquiry.seed) for values in falls)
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
        accuracy=_accuracy_by_label(
            measured, [masked.text for masked, _ in removals], inquiry.labels, towards
        ),
        examples=[
            _example(done[row][removal], measured, inquiry, named or is_prominent)
            for row, removal in _clearest(falls, flips)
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


def _example(probe: Probe, measured: Measurements, inquiry: Inquiry, explains: bool) -> RemovalExample:
    head, text = measured.head, measured.texts[probe.text]
    passage, (logits,) = text.around(probe.words[0]), measured.logits([probe])
    return RemovalExample(
        row=text.example.row,
        text=passage.text,
        spans=[span for index, span in passage.spans.items() if index in probe.words],
        removal="mask" if probe.operation == "mask" or probe.words[0] in text.own else "delete",
        usual_answer=measured.answer(probe.text),
        answer=head.answer(logits),
        probabilities=head.confidence_in(measured.classes[probe.text], measured.intact[probe.text], logits),
        top_words=_top_words(inquiry, text.example, explains),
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


def _top_words(inquiry: Inquiry, example: Example, explains: bool) -> dict[str, list[str]]:
    """What each method shows first, if the text was audited, and was or is now explained."""
    texts = inquiry.corpus.texts
    if (
        index := next((i for i, text in enumerate(texts) if text.example.content == example.content), None)
    ) is None:
        return {}
    seen = min(inquiry.thresholds.words_seen(len(texts[index].words)), TOP_WORDS_QUOTED)
    tops = {
        name: [n for n in np.argsort(-by_row[index], kind="stable")[:seen] if by_row[index][n] > 0]
        for name, by_row in inquiry.scores.of([index] * explains).items()
        if index in by_row
    }
    return {name: list(map(texts[index].spelling, top)) for name, top in tops.items() if top}


def insertion_of(prober: Prober, phrase: str, seed: int) -> Insertion:
    """Into each of the prober's texts."""
    measured, rng = prober.measured, np.random.default_rng(seed)
    probes = [inserting_at_random(phrase, i, text, rng) for i, text in enumerate(prober.texts)]
    prober.measure(probes, "Inserting a named word")
    head, logits, intact = measured.head, measured.logits(probes), measured.intact
    before, after = (log_odds_by_direction(head, z) for z in (intact, logits))
    towards, rises = strongest({name: after[name] - before[name] for name in after})
    flips = share_of(int(head.flips(logits, intact).sum()), len(probes))
    return Insertion(**dict(estimate(rises.tolist(), seed)), towards=towards, flips=flips)
