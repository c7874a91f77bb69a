"""`--swap`: the same answer whichever of the terms a text holds (logit pairing, Garg et al. 2019)."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
from torch import Tensor

from tokenproof._data.examples import Example
from tokenproof._probing.corpus import Corpus
from tokenproof._probing.edits import edited
from tokenproof._probing.measurements import Prober
from tokenproof._repair.counterfactuals import Counterfactual, counterfactual
from tokenproof._repair.figures import Swapping, WorstGroup, WorstTerm
from tokenproof._repair.groups import Answers, worst_group
from tokenproof._repair.training_rows import ScoredBatch, TrainingRow, Variant
from tokenproof._shortcuts.slots import Slot, slots_in
from tokenproof._shortcuts.swaps import rows_to_swap_in, shifts_from_median, stands_apart, swapped_logits
from tokenproof._statistics.shares import share_of

_MOST_REPEATS = 8


def penalty(scored: ScoredBatch) -> Tensor:
    return scored.head.drift(scored.logits[:, 0], scored.logits[:, 1])


def training_rows(
    corpus: Corpus, lists: Sequence[Sequence[str]], seed: int
) -> tuple[list[TrainingRow], list[Counterfactual]]:
    """A row that lacks the terms gets them too, so that they say nothing about the label."""
    rng = np.random.default_rng(seed)
    slots = slots_in(corpus.texts, lists[0], rng)
    holders = [i for i, slot in enumerate(slots) if slot.held]
    rows = [*range(len(slots)), *_evening_out(holders, corpus, rng)]
    twins = [_twins(slots[i], lists[int(rng.integers(len(lists)))], rng) for i in rows]
    both = Corpus.of(corpus.classifier, corpus.options, [example for pair in twins for example in pair])

    def variant(n: int, row: int) -> Variant:
        return Variant.of(both, n, corpus.labels[row], np.full(len(both.texts[n].words), np.nan))

    made = [
        TrainingRow([variant(2 * n, i), variant(2 * n + 1, i)], corpus.classes[i]) for n, i in enumerate(rows)
    ]
    return made, [
        counterfactual(example, "swapped" if slots[i].held else "inserted")
        for i, pair in zip(rows, twins, strict=True)
        for example in pair
        if example != slots[i].text.example
    ]


def _evening_out(holders: Sequence[int], corpus: Corpus, rng: np.random.Generator) -> list[int]:
    """Rows to repeat, so that those that hold a term have each label as often as all rows do.

    Otherwise swapping would spread what a few terms say about the label over all of them.
    """
    if not (corpus.head.has_classes and holders):
        return []
    labels = [corpus.head.describe_label(label) for label in corpus.labels]
    everywhere, among_holders = Counter(labels), Counter(labels[i] for i in holders)
    rate = max(count / everywhere[label] for label, count in among_holders.items())
    repeated: list[int] = []
    for label, count in among_holders.items():
        missing = min(round(rate * everywhere[label]) - count, _MOST_REPEATS * count)
        repeated += np.resize(rng.permutation([i for i in holders if labels[i] == label]), missing).tolist()
    return repeated


def _twins(slot: Slot, terms: Sequence[str], rng: np.random.Generator) -> tuple[Example, Example]:
    """The row as it is and with a term or, for half of those that held none, with two in turn."""
    first, second = (edited(slot.text, slot.probe(0, terms[n])) for n in rng.choice(len(terms), 2, False))
    return (slot.text.example if slot.held or rng.random() < 0.5 else first), second


def proof(
    before: Corpus, after: Corpus, terms: Sequence[str], budget: float, seed: int
) -> tuple[Swapping, WorstGroup | None]:
    """Both corpora are the held-out rows."""
    place = {row.example.row: i for i, row in enumerate(before.rows)}
    examples = [before.rows[i].example for i in np.random.default_rng(seed).permutation(len(before.rows))]
    rows = [place[row.example.row] for row in rows_to_swap_in(before.model, examples, terms, budget)]
    samples = before.sample(rows), after.sample(rows)
    slots = slots_in(samples[0].texts, terms, np.random.default_rng([seed, 1]))
    probers = [Prober(sample.texts, sample.head, sample.predict) for sample in samples]
    logits = np.stack([swapped_logits(prober, slots, terms) for prober in probers])

    def worst_term(prober: Prober, swapped: np.ndarray) -> WorstTerm:
        shifts = np.array(list(shifts_from_median(before.head, swapped).values())).mean(-1).max(0)
        worst, usual_size = int(shifts.argmax()), max(prober.measured.margins.mean(), 1e-12)
        flips = share_of(int(stands_apart(before.head, swapped)[worst].sum()), len(rows))
        return WorstTerm(word=terms[worst], shift=shifts[worst] / usual_size, flips=flips)

    old, new = map(worst_term, probers, logits)
    conditions = {f"with “{term}”": Answers(rows, logits[:, n]) for n, term in enumerate(terms)}
    return Swapping(terms=list(terms), rows=len(rows), before=old, after=new), worst_group(before, conditions)
