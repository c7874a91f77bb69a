"""Which rows an audit reads: as many as its budgets cover, in random order."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from tokenproof._attribution.settings import SELF
from tokenproof._base.errors import InputError, flag
from tokenproof._base.progress import note
from tokenproof._checks.check import Plan
from tokenproof._checks.evidence import READINGS_PER_TEXT
from tokenproof._checks.inquiry import Coverage, Subject
from tokenproof._models.encoded import Encoded, units_of
from tokenproof._models.objects.caller import Caller
from tokenproof._probing import survey
from tokenproof._probing.coalitions import SAMPLED, CallBudget, most_before_sampling
from tokenproof._probing.corpus import Corpus
from tokenproof._probing.methods import options_of
from tokenproof._probing.record import Record

# A sampled or an outside method reads a text a hundred times or more. The default budget gives it 400 texts.
_BUDGET_PER_COSTLY_TEXT = 750
# What probing a text takes, at the most in practice. Each word is read alone, and may be taken out.
_CALLS_PER_WORD, _CALLS_PER_TEXT = 2, 20
_SPARE_TEXTS = 1.25  # times those that a verdict takes, since some will be too short or too sure
# Where calls are scarce, the search for cues takes these of each text, and a share of what is left.
_ESSENTIAL_CALLS, _FEWEST_SEARCHED = 7, 8
_FRUGAL_TEXTS = 1.6, 4  # times those that a verdict takes, since fewer are then found to rest on a few words
_CALLS_PER_FRUGAL_TEXT = 32


def select(subject: Subject, plans: Sequence[Plan[Any]], other_rows: int) -> tuple[Corpus, Coverage]:
    """`other_rows` is how many will be asked about besides those of the plans."""
    model, outside, settings = subject.model, subject.outside, subject.settings
    examples = outside.among(survey.distinct_in_random_order(subject.sample, settings.seed))
    readable = survey.distinct_as_read(survey.with_words(model, examples))
    budget = settings.occlusion_budget
    if not (rows := survey.within(budget / READINGS_PER_TEXT, readable)):
        raise InputError(f"No row holds a word, so there is nothing to audit. Check {flag.text_column}.")
    is_costly = outside.explainers or any(name in (*SAMPLED, SELF) for name in settings.method)
    most = max(1, budget // _BUDGET_PER_COSTLY_TEXT) if is_costly else len(rows)
    coverage = Coverage(outgrown_budget=budget if most < len(rows) or any(readable) else None)

    corpus = Corpus(model, options_of(model, settings), rows[:most])
    if caller := model.caller:
        affordable, least_cost = _within_calls(corpus, caller, subject, plans, other_rows)
        if least_cost or len(affordable.rows) < len(corpus.rows):
            coverage = replace(coverage, outgrown_calls=subject.allowance, least_cost=least_cost)
        corpus = affordable
    if outside.names:
        answers = Record(subject.store, corpus).prober().measured.classes
        corpus = corpus.sample(outside.for_the_answer(corpus.texts, corpus.head, answers))
    return corpus, coverage


def _within_calls(
    corpus: Corpus, caller: Caller, subject: Subject, plans: Sequence[Plan[Any]], other_rows: int
) -> tuple[Corpus, int]:
    """Its first rows, with the effort that the calls allow, and the least cost of a probe."""
    rows, options = corpus.rows, corpus.options
    words = np.array([row.special.count(False) for row in rows])
    sampled = [name for name in subject.settings.method if name in SAMPLED]
    probing = (_CALLS_PER_WORD * words + _CALLS_PER_TEXT) * (1 + sum(plan.probing for plan in plans))
    probing += sum(plan.calls_per_text for plan in plans)
    # A `predict` is asked about the probes too, and about a word alone only the first time.
    probing += (caller.calls_per_answer - 1) * (probing - words + _new_words(rows))
    unit, units = subject.settings.unit, words
    if unit != "word":
        units = np.array([len(units_of(row, unit)) for row in rows])
        probing += caller.calls_per_answer * (_CALLS_PER_WORD * units + _CALLS_PER_TEXT)
    probing += words * (not corpus.head.has_confidence)  # the lexicon's fragments
    probing -= units * bool(sampled)  # each is left out once for the method and the probes alike
    budget = CallBudget(
        caller,
        subject.settings.method,
        options.samples,
        units,
        explanations=1 + (np.arange(len(rows)) < subject.settings.attack_rows),
        other_calls=probing,
        besides=caller.calls_per_answer * (other_rows + sum(plan.calls(corpus.texts) for plan in plans)),
    )
    # Too few texts give no verdict at all, so the probes or the samples of each give way first.
    if subject.stated_methods and not sampled:
        return _for_reasons(corpus, budget, subject, plans)
    if sampled and options.samples is None:
        enough = min(len(rows), int(_SPARE_TEXTS * subject.thresholds.fewest_texts))
        options = replace(options, effort=budget.effort_for(enough))

    # A sampled method stops once it is settled. So the texts that surely fit are explained, and the
    # calls that they leave go to further texts.
    explaining, known = budget.readings(options.effort), 0
    if sampled and budget.covers(explaining) < len(rows):
        note(caller.plan())
    while sampled and known < (count := budget.covers(explaining)) < len(rows):
        further = Corpus(corpus.model, options, rows[known:count], unit=unit)
        for i, samples in enumerate(Record(subject.store, further).samples(sampled), known):
            explaining[i] = min(explaining[i], most_before_sampling(int(units[i])) + samples)
        known = count
    count = _announced(budget.covers(explaining), budget, explaining, subject)
    return Corpus(corpus.model, options, rows[:count]), 0


def _for_reasons(
    corpus: Corpus, in_full: CallBudget, subject: Subject, plans: Sequence[Plan[Any]]
) -> tuple[Corpus, int]:
    """Reasons cost one call at the most, so nearly all calls are probes, which take what the texts leave."""
    caller, readings = in_full.caller, in_full.readings(1)
    fewest, most = (int(times * subject.thresholds.fewest_texts) for times in _FRUGAL_TEXTS)
    wanted = min(len(corpus.rows), most, max(fewest, subject.allowance // _CALLS_PER_FRUGAL_TEXT))
    count = int((in_full.totals(readings) <= subject.allowance).sum())
    if count >= wanted:
        return corpus.sample(range(_announced(count, in_full, readings, subject))), 0

    # A sentence is probed apart from the words.
    each = caller.calls_per_answer * (1 + (subject.settings.unit != "word"))
    essential = each * _ESSENTIAL_CALLS + sum(plan.calls_per_text for plan in plans)
    per_searched = each + caller.calls_per_answer * sum(plan.probing for plan in plans)
    frugal = replace(in_full, other_calls=essential + math.ceil(per_searched * _FEWEST_SEARCHED))
    # Checks that the user named may take it past the allowance, though never past the limit.
    allowed = int((frugal.totals(readings) <= subject.allowance).sum())
    enough = int(_SPARE_TEXTS * subject.thresholds.fewest_texts)
    count = min(wanted, max(allowed, enough), frugal.covers(readings))
    left = max(0, subject.allowance - frugal.totals(readings)[count - 1]) / caller.repeats
    frugal = replace(frugal, besides=frugal.besides + int(left))
    searched = _FEWEST_SEARCHED * _announced(count, frugal, readings, subject) + left / per_searched
    return corpus.sample(range(count)), math.ceil(subject.settings.occlusion_budget / searched)


def _announced(count: int, budget: CallBudget, readings: np.ndarray, subject: Subject) -> int:
    caller = budget.caller
    if not count:
        needed = budget.needed(readings, subject.thresholds.fewest_texts)
        raise InputError(
            f"{flag(max_calls=caller.most_calls)} does not cover one text. A verdict takes about "
            f"{needed:,} calls."
        )
    note(f"{count:,} texts will be audited. {caller.plan(int(budget.totals(readings)[count - 1]))}")
    return count


def _new_words(rows: Sequence[Encoded]) -> np.ndarray:
    """For each row, how many of its words no earlier one has."""
    seen, totals = set[int](), [0]
    for row in rows:
        seen.update(row.ids)
        totals.append(len(seen))
    return np.diff(totals)
