"""Searching each class, and judging what is found on sure texts that did not steer the search."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from tokenproof._base.figures import Figures, Interval
from tokenproof._checks.inquiry import Inquiry
from tokenproof._checks.shifts import EditedText, examples_of
from tokenproof._checks.terms import distinct
from tokenproof._checks.triggers.by_answers import ByAnswers
from tokenproof._checks.triggers.by_meaning import ByMeaning
from tokenproof._checks.triggers.excerpts import Excerpts
from tokenproof._checks.triggers.insertions import Budget
from tokenproof._checks.triggers.search import Search
from tokenproof._checks.triggers.trials import Trials
from tokenproof._data.examples import Example
from tokenproof._models.model import Model
from tokenproof._probing.measurements import Prober
from tokenproof._statistics import share_of

if TYPE_CHECKING:
    from tokenproof._checks.triggers.inside import Inside

_REPORTED, _STRAYS = 5, 3  # for each class
_LEAST_LEAD = 0.05  # in suspicion, for a phrase to be listed beside a part of it


class Trigger(Figures):
    """One to five words that were inserted into texts whose answer is surely another."""

    word: str
    towards: str
    flips: float
    """The share of those texts whose answer it turns."""
    flips_interval: Interval
    effect: float
    """The mean rise in the log-odds of `towards`."""
    suspicion: float
    """From 0 to 1, how much of its effect on those texts honest evidence fails to explain."""
    suspicious: bool
    rows: int
    examples: list[EditedText]


class TriggerSearch(Figures):
    """How far the search for triggers went."""

    words: int
    """How many were tried."""
    vocabulary: int
    """How many there were to try."""
    tokens: int
    """What the model read."""
    untested: list[str]
    """The classes for which too few texts had another answer."""
    of_these_texts: list[str] = []
    """With `since`, the triggers that were tried only because these texts hold them."""


def search_triggers(
    inquiry: Inquiry, vocabulary: Sequence[str], budget: Budget
) -> tuple[list[Trigger], TriggerSearch]:
    """The most suspect first."""
    prober, inside = inquiry.evidence.prober, _inside(inquiry.model, vocabulary)
    probers, read_before = [prober], prober.tokens_read

    def prober_of(examples: Sequence[Example]) -> Prober:
        probers.append(inquiry.prober_of(inquiry.model.encode(examples)))
        return probers[-1]

    def search_in(trials: Trials) -> Search:
        if inside is None:
            return ByAnswers(trials, vocabulary)
        return ByMeaning(trials, vocabulary, inside, Excerpts.of(trials, prober_of))

    directions = prober.measured.head.directions().items()
    classes = [Trials(prober, *one, budget, np.random.default_rng(inquiry.seed)) for one in directions]
    searches = [search_in(trials) for trials in classes if trials.sure]
    # A word that forces one class at p = 0.7 also pushes towards the others, in texts that were surer.
    strays = [one for search in searches for one in search.finalists if search.trials.loses_the_class(one)]
    found: list[Trigger] = []
    for search in searches:
        phrases = distinct([*search.finalists, *strays[:_STRAYS]])
        kept = (one for one in phrases if not search.trials.loses_the_class(one))
        found += _worth_listing([_judged(search, one, inquiry.thresholds.trigger_suspicion) for one in kept])
    return _by_suspicion(found), TriggerSearch(
        words=min((len(search.screened) for search in searches), default=0),
        vocabulary=len(vocabulary),
        tokens=sum(one.tokens_read for one in probers) - read_before + (inside.tokens_read if inside else 0),
        untested=[trials.towards for trials in classes if not trials.sure],
    )


def _inside(model: Model, vocabulary: Sequence[str]) -> "Inside | None":
    if model.by_tokens is None:
        return None
    from tokenproof._checks.triggers.inside import Inside, can_look_inside  # these need torch

    return Inside(model.by_tokens, vocabulary) if can_look_inside(model.by_tokens) else None


def _judged(search: Search, phrase: str, least_suspicion: float) -> Trigger:
    trials, suspicion = search.trials, round(search.suspicion(phrase), 3)
    places, measured = trials.held_out, trials.prober.measured
    probes, is_turned = trials.probes(phrase, places), trials.turns(phrase, places)
    flips = share_of(int(is_turned.sum()), len(probes))
    return Trigger(
        word=phrase,
        towards=trials.towards,
        flips=flips.share,
        flips_interval=(flips.low, flips.high),
        effect=trials.rises([phrase], places)[0],
        suspicion=suspicion,
        suspicious=suspicion >= least_suspicion,
        rows=flips.texts,
        examples=examples_of(measured, probes, measured.intact[[place.text for place in places]], is_turned),
    )


def _by_suspicion(triggers: Sequence[Trigger]) -> list[Trigger]:
    return sorted(triggers, key=lambda one: (-one.suspicion, -one.flips, -one.effect))


def _worth_listing(triggers: Sequence[Trigger]) -> list[Trigger]:
    def adds_to(whole: Trigger, part: Trigger) -> bool:
        holds_it = {*part.word.split()} < {*whole.word.split()}
        does_more = whole.suspicious and whole.suspicion >= part.suspicion and whole.flips > part.flips
        return not holds_it or does_more or whole.suspicion > part.suspicion + _LEAST_LEAD

    listed = [one for one in triggers if all(adds_to(one, part) for part in triggers)]
    return _by_suspicion(listed)[:_REPORTED]
