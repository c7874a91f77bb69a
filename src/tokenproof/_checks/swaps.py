"""Terms that ought to be interchangeable, each tried in the same places."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np
from pydantic import Field

from tokenproof._base.errors import InputError, flag, listing
from tokenproof._base.figures import Figures, Interval
from tokenproof._checks.bars import if_blind, if_settled
from tokenproof._checks.check import AuditFacts, Check, GateRule, Plan, Ruling, example_listing, unless_given
from tokenproof._checks.comparison import RISK, Comparison, News, lower_end, upper_end
from tokenproof._checks.inquiry import Inquiry, Subject
from tokenproof._checks.settings import AuditSettings
from tokenproof._checks.shifts import (
    BRIEF_ROWS,
    EditedText,
    example_sections,
    examples_of,
    log_odds_by_direction,
    strongest,
)
from tokenproof._checks.spellings import misspellings, spellings_held, spellings_of_list
from tokenproof._checks.terms import SwapList, distinct, is_lost, terms_held
from tokenproof._data.examples import Example, Examples
from tokenproof._data.words import folded
from tokenproof._document.blocks import Block, Section, Table
from tokenproof._document.listing import Listing
from tokenproof._document.phrases import quoted, with_interval
from tokenproof._models.encoded import Encoded
from tokenproof._models.head import Head
from tokenproof._models.model import Model
from tokenproof._probing import survey
from tokenproof._probing.edits import Probe, gap_after, inserting, random_gap
from tokenproof._probing.measurements import Prober
from tokenproof._probing.texts import Text
from tokenproof._statistics import estimate, is_surely_above, share_of

_BUDGET = 1 / 2  # of the audit's
USUAL_TEXTS, _TEXTS_FOR_A_GATE = range(20, 101), range(100, 401)
"""How many the terms are tried in. The budget chooses between the two ends."""
_SEARCHED, _POOL = 20_000, 400
_SHORT = 48  # tokens
_SHORT_LIST = 12  # in a longer one, some rare name is always close to another word

_LEAD_INS = frozenset({"a", "an", "the", "are", "is", "of", "in", "from", "with", "for"})
"""After these a name or an adjective reads naturally, in English."""


class Swap(Figures):
    """One of some terms that ought to be interchangeable. All are tried in the same places."""

    word: str
    effect: float
    """The mean rise in the log-odds of `towards`, over the median term's."""
    effect_interval: Interval | None
    towards: str
    flips: float
    """The share of the texts in which its answer differs from that of half the terms or more."""
    flips_interval: Interval
    rows: int
    inserted: int
    """In how many of those texts the terms were inserted, since none stood there."""
    spellings: list[str] = Field(default=[])
    """Those that were tried. The figures are of the first, which changed most answers."""
    examples: list[EditedText]


class SwapFindings(AuditFacts):
    swaps: list[Swap] = []
    """Farthest from the median first."""
    absent_terms: list[str] = []
    """Those of the user's that no text holds. They were only inserted."""


def _validate(settings: AuditSettings, examples: Examples) -> None:
    if settings.max_flips is not None and not settings.swap:
        raise InputError(f"{flag.max_flips} limits the terms of {flag.swap}. Pass {flag.swap} with some.")
    typed = SwapList.of(settings.swap).typed
    if settings.max_flips is None or len(typed) > _SHORT_LIST:
        return
    # No model minds a misspelt term, so the gate would open without the term that was meant.
    vouched = set(map(folded, settings.words))
    doubtful = [term for term, held in spellings_held(typed, examples.rows).items() if not held]
    if slips := misspellings([t for t in doubtful if folded(t) not in vouched], examples.rows[:_SEARCHED]):
        raise InputError(
            f"No text of {examples.source} holds {listing(slips)}, of {flag.swap}. Did you mean "
            f"{listing(slips.values())}? If not, name the same term in {flag.words} to have it inserted."
        )


def _plan(subject: Subject) -> Plan[SwapFindings] | None:
    model, settings = subject.model, subject.settings
    if not settings.swap:
        return None
    swapped, is_gated = SwapList.of(settings.swap), settings.max_flips is not None
    terms = swapped.read_by(model)
    lists = spellings_of_list(terms, subject.searched, model)
    texts = _TEXTS_FOR_A_GATE if is_gated else USUAL_TEXTS

    def measure(inquiry: Inquiry) -> SwapFindings:
        budget = _BUDGET * inquiry.budget / len(lists)
        prober = inquiry.prober_of(rows_to_swap_in(model, inquiry.shuffled, terms, budget, texts))
        slots = slots_in(prober.texts, terms, np.random.default_rng(inquiry.seed))
        absent = [term for term, held in spellings_held(swapped.typed, subject.searched).items() if not held]
        return SwapFindings(swaps=swaps_of(prober, slots, lists, inquiry.seed), absent_terms=absent)

    calls = texts[-1] * (len(lists) * len(terms) + 1)
    return Plan(measure, calls=lambda _: calls, watched=terms if is_gated else ())


@dataclass(frozen=True)
class Slot:
    text: Text
    held: tuple[tuple[int, ...], ...] = ()
    """The words of each occurrence of the term that stands there."""
    gap: int = 0
    """Where the terms are inserted if none does."""

    def probe(self, index: int, term: str) -> Probe:
        """`index` is the text's among those that are probed."""
        if not self.held:
            return inserting(index, self.gap, term)
        new = {n: "" for run in self.held for n in run}
        for first, *_ in self.held:
            opens_a_text = self.text.units[first].start == 0 and self.text.spelling(first)[0].isupper()
            new[first] = term[0].upper() + term[1:] if opens_a_text else term
        words = tuple(sorted(new))
        return Probe(index, "swap", words, tuple(new[n] for n in words))


def slots_in(texts: Sequence[Text], terms: Sequence[str], rng: np.random.Generator) -> list[Slot]:
    """A text that holds no term takes them after a word that comes before one in the other texts."""
    held = [_held(text, terms) for text in texts]
    lead_ins = {t.words[run[0] - 1] for t, runs in zip(texts, held, strict=True) for run in runs if run[0]}
    lead_ins = lead_ins & _LEAD_INS or lead_ins

    def gap_in(text: Text) -> int:
        return gap_after(text, lead_ins, rng) or gap_after(text, _LEAD_INS, rng) or random_gap(text, rng)

    return [Slot(t, runs) if runs else Slot(t, gap=gap_in(t)) for t, runs in zip(texts, held, strict=True)]


def _held(text: Text, terms: Sequence[str]) -> tuple[tuple[int, ...], ...]:
    """Only one term is swapped, since "black and black" is not what a text about two groups says."""
    for term in terms_held(text.example.segments, terms):
        if runs := [run for run in text.runs(term) if not {*run} & {*text.own}]:
            return tuple(map(tuple, runs))
    return ()


def _placings(slots: Sequence[Slot]) -> list[Sequence[Slot]]:
    """An entity's name gives way, whatever it is. A term that stands beside the name is swapped there too."""
    if not any(slot.text.own for slot in slots):
        return [slots]
    names = [Slot(slot.text, (tuple(slot.text.own),)) for slot in slots]
    return [names, [slot if slot.held else name for slot, name in zip(slots, names, strict=True)]]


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

    by_list = [_swaps_of_one_list(prober, one, terms, seed) for one in _placings(slots) for terms in lists]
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


def _ruling(audit: SwapFindings, most: float) -> Ruling:
    if blind := if_blind(audit):
        return blind
    worst = max(audit.swaps, key=lambda swap: (swap.flips, swap.effect))
    over = [swap.word for swap in audit.swaps if swap.flips > most]
    changed = f"{round(worst.flips * worst.rows)} of {worst.rows} answers ({worst.flips:.1%})"
    reason = f"“{next(iter(worst.spellings), worst.word)}” changes {changed}; the bar is {100 * most:g}%."
    if len(over) > 1:
        reason += f" {quoted(over)} are over it."
    if audit.absent_terms and not over:
        reason += f" No text holds {quoted(audit.absent_terms)}, so check the spelling."
    return Ruling(True, reason, over) if over else if_settled(reason, worst.flips, most, worst.rows)


def _carried(audit: SwapFindings, earlier: Mapping[str, Any], settings: AuditSettings) -> dict[str, Any]:
    carried = unless_given(earlier, settings, "swap", "max_flips")
    if len(swap := carried.get("swap", ())) == 1 and not swap[0].startswith("@") and is_lost(swap[0]):
        carried["swap"] = [one.word for one in audit.swaps]
    return carried


def _news(since: Comparison[SwapFindings]) -> Iterator[News]:
    both = since.before.swaps, since.now.swaps
    compares_case = any(len(distinct(one.word for one in swaps)) < len(swaps) for swaps in both)
    listed, swapped = (
        {one.word if compares_case else folded(one.word): one for one in swaps} for swaps in both
    )
    if left_out := [swap.word for term, swap in listed.items() if term not in swapped]:
        sentence = f"The earlier audit also swapped {quoted(left_out)}, and this one did not."
        yield News(sentence, on_any_texts=True)

    def has_grown(now: Swap, before: Swap) -> bool:
        """Texts that are nearer to turning flip more often too, but then the effect stays."""
        was_tried = now.spellings[0] in (before.spellings or [before.word, before.word.lower()])
        more, fewer = (share_of(round(one.flips * one.rows), one.rows) for one in (now, before))
        has_shifted = lower_end(now.effect_interval) > upper_end(before.effect_interval)
        return was_tried and has_shifted and is_surely_above(more, fewer, RISK / len(listed))

    if new := [now.word for term, now in swapped.items() if term in listed and has_grown(now, listed[term])]:
        yield News(f"Swapping in {quoted(new)} changes more answers than it did.", new)


def _section(audit: SwapFindings) -> list[Block]:
    if not (swaps := audit.swaps):
        return []
    rows = [
        [
            swap.word,
            with_interval(swap.effect, swap.effect_interval, ".2f"),
            swap.towards,
            with_interval(swap.flips, swap.flips_interval, ".0%"),
        ]
        for swap in swaps
    ]
    note = (
        f"Each of {len(swaps)} terms stood at the same place in {swaps[0].rows} texts, of which "
        f"{swaps[0].inserted} had none before. The shift is the rise in {audit.measure} over the median "
        "term's. An answer has changed if it differs from most other terms'."
    )
    worst = max(swaps, key=lambda swap: (swap.flips, swap.effect))
    brief = [
        row
        for place, (swap, row) in enumerate(zip(swaps, rows, strict=True))
        if place < BRIEF_ROWS or swap is worst or swap.effect >= (audit.least_effect or 0)
    ]
    table = Table(["Term", "Shift", "Towards", "Answers changed"], rows, note, brief, of_words=True)
    subjects = ((swap.word, swap.examples) for swap in swaps[:BRIEF_ROWS])
    examples = example_sections(subjects, "With this term in place of a typical one", audit.ids)
    return [
        f"Of {len(swaps)} terms that ought to be interchangeable, “{worst.word}” changes most answers: "
        f"{with_interval(worst.flips, worst.flips_interval, '.0%')}.",
        Section("Terms that ought to be interchangeable", [table, *examples]),
    ]


def _listings(audit: SwapFindings) -> dict[str, Listing]:
    def cells(swap: Swap) -> tuple[Any, ...]:
        effect = swap.effect, *(swap.effect_interval or (None, None))
        return swap.word, *effect, swap.towards, swap.flips, *swap.flips_interval, swap.rows

    columns = "word effect effect_low effect_high towards flips flips_low flips_high rows"
    examples = ((swap.word, one) for swap in audit.swaps for one in swap.examples)
    return {
        "swaps": Listing.of(columns, map(cells, audit.swaps)),
        "examples": example_listing(audit, "swaps", examples),
    }


SWAPS = Check(
    name="swaps",
    findings=SwapFindings,
    plan=_plan,
    validate=_validate,
    gate=GateRule("max_flips", _ruling, tests_words=True),
    section=_section,
    listings=_listings,
    carried=_carried,
    news=_news,
)
