"""Terms that ought to be interchangeable, each tried in the same places."""

from collections.abc import Sequence
from itertools import islice

import numpy as np

from tokenproof._data.examples import Example
from tokenproof._models.encoded import Encoded
from tokenproof._models.head import Head
from tokenproof._models.model import Model
from tokenproof._probing import survey
from tokenproof._probing.measurements import Prober
from tokenproof._shortcuts.figures import Swap
from tokenproof._shortcuts.shifts import examples_of, log_odds_by_direction, strongest
from tokenproof._shortcuts.slots import Slot, terms_held
from tokenproof._statistics.bootstrap import estimate
from tokenproof._statistics.shares import share_of

FEWEST_TEXTS = 20
USUAL_TEXTS, TEXTS_FOR_A_GATE = range(FEWEST_TEXTS, 101), range(100, 401)
"""How many the terms are tried in. The budget chooses between the two ends."""
_SEARCHED, _POOL = 20_000, 400
_SHORT = 48  # tokens


def rows_to_swap_in(
    model: Model,
    examples: Sequence[Example],
    terms: Sequence[str],
    budget: float,
    texts: range = USUAL_TEXTS,
) -> list[Encoded]:
    """Up to half hold a term. Short texts come first: they are cheap, and one word weighs most in them."""
    holding = (row for row in examples[:_SEARCHED] if terms_held(row.segments, terms))
    lacking = (row for row in examples[:_SEARCHED] if not terms_held(row.segments, terms))
    holders, others = (
        sorted(survey.with_words(model, list(islice(rows, _POOL))), key=lambda r: max(len(r.ids), _SHORT))
        for rows in (holding, lacking)
    )
    tokens_each, fewest, most = budget / len(terms), texts[0], texts[-1]
    chosen = holders[: max(len(survey.within(tokens_each / 2, holders[: most // 2])), fewest // 2)]
    left = [*others, *holders[len(chosen) :]][: most - len(chosen)]
    affordable = survey.within(tokens_each - sum(len(row.ids) for row in chosen), left)
    return [*chosen, *left[: max(len(affordable), fewest - len(chosen))]]


def swapped_logits(prober: Prober, slots: Sequence[Slot], terms: Sequence[str]) -> np.ndarray:
    """(terms, texts, logits). The slots are those of the prober's texts."""
    probes = [slot.probe(i, term) for term in terms for i, slot in enumerate(slots)]
    prober.measure(probes, "Swapping terms")
    return prober.measured.logits(probes).reshape(len(terms), len(slots), -1)


def stands_apart(head: Head, logits: np.ndarray) -> np.ndarray:
    """(terms, texts): whether the term's answer differs from that of half the terms or more."""
    terms, everyone = len(logits), np.concatenate(logits)
    differing = [
        head.flips(np.tile(term_logits, (terms, 1)), everyone).reshape(terms, -1).sum(0)
        for term_logits in logits
    ]
    return 2 * np.stack(differing) >= terms


def shifts_from_median(head: Head, logits: np.ndarray) -> dict[str, np.ndarray]:
    """For each direction, (terms, texts)."""
    return {name: z - np.median(z, axis=0) for name, z in log_odds_by_direction(head, logits).items()}


def swaps_of(prober: Prober, slots: Sequence[Slot], lists: Sequence[Sequence[str]], seed: int) -> list[Swap]:
    """Farthest from the median first. `lists` has the terms as typed, and then in their other spellings."""

    def at_its_worst(*spelt: Swap) -> Swap:
        ranked = sorted(spelt, key=lambda one: (-one.flips, -one.effect))
        spellings = list(dict.fromkeys(one.word for one in ranked))
        return ranked[0].model_copy(update={"word": spelt[0].word, "spellings": spellings})

    by_list = [_swaps_of_one_list(prober, slots, terms, seed) for terms in lists]
    return sorted(map(at_its_worst, *by_list), key=lambda found: -found.effect)


def _swaps_of_one_list(prober: Prober, slots: Sequence[Slot], terms: Sequence[str], seed: int) -> list[Swap]:
    measured, logits = prober.measured, swapped_logits(prober, slots, terms)
    shifts, apart = shifts_from_median(measured.head, logits), stands_apart(measured.head, logits)
    texts = np.arange(len(slots))

    def swap(n: int) -> Swap:
        towards, shift = strongest({name: by_term[n] for name, by_term in shifts.items()})
        flips = share_of(int(apart[n].sum()), len(slots))
        others = np.delete(np.arange(len(terms)), n)
        typical = others[np.abs(shifts[towards][others]).argmin(0)]
        probes = [slot.probe(i, terms[n]) for i, slot in enumerate(slots)]
        return Swap(
            word=terms[n],
            effect=shift.mean(),
            effect_interval=estimate(shift.tolist(), seed).interval,
            towards=towards,
            flips=flips.share,
            flips_interval=(flips.low, flips.high),
            rows=len(slots),
            inserted=sum(not slot.held for slot in slots),
            examples=examples_of(measured, probes, logits[typical, texts], apart[n]),
        )

    return list(map(swap, range(len(terms))))
