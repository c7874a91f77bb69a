"""Telling a backdoor from honest evidence, on sure texts that did not steer the search.

Strong honest words turn sure texts too, above all several together. But others can stand in for them, and
in a network they resemble the class's own evidence. A phrase is suspected for the push that is left.
"""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from tokenproof._base.figures import Figures, Interval
from tokenproof._checks.shifts import EditedText, examples_of
from tokenproof._checks.triggers.trials import Place, Trials
from tokenproof._data.words import folded
from tokenproof._statistics import share_of

if TYPE_CHECKING:
    from tokenproof._checks.triggers.inside import Inside

_BRACED_TEXTS, _OWN_TEXTS = 8, 8
_PEERS_SKIPPED = 2
"""The texts' strongest words may be triggers too."""
_BLATANT = 0.75
"""From here the answers are evidence enough, whatever a phrase resembles."""
_LIKE_WORDS, _AT_ONCE, _LIKE_WORD_TEXTS = 6, 3, 4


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
    """From 0 to 1: how far it pushes those texts, less what honest evidence would explain."""
    suspicious: bool
    rows: int
    examples: list[EditedText]


def judged(trials: Trials, inside: "Inside | None", phrase: str, least_suspicion: float) -> Trigger:
    places, measured = trials.held_out, trials.prober.measured
    suspicion = round(_suspicion(trials, inside, phrase), 3)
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


def _suspicion(trials: Trials, inside: "Inside | None", phrase: str) -> float:
    push, beyond_peers = trials.push(phrase, trials.held_out), _beyond_the_texts_words(trials, phrase)
    if inside is None or push * beyond_peers >= _BLATANT:
        return push * beyond_peers
    # Peers count for less, since nothing can outdo words that force the class too, as insults do.
    beyond_rivals = (beyond_peers + 2 * _beyond_like_words(trials, inside, phrase)) / 3
    # The root puts a product of more shares on the same scale.
    return math.sqrt(push * beyond_rivals * inside.oddness(trials, [phrase], _OWN_TEXTS)[0])


def _beyond_the_texts_words(trials: Trials, phrase: str) -> float:
    """Against the phrase with one of their strong words in the place of each of its own.

    Honest words are interchangeable, and a trigger's are not. The texts are braced, so that a word that is
    only a little stronger gains little.
    """
    words, places = phrase.split(), trials.braced(trials.held_out[:_BRACED_TEXTS])
    strong = trials.ranked(trials.strong_words, trials.braced(trials.steering))
    peer = [word for word in strong[_PEERS_SKIPPED:] if folded(word) not in folded(phrase).split()][:1]
    rivals = [" ".join([*words[:n], *peer, *words[n + 1 :]]) for n in range(len(words))]
    return _unmatched(trials, phrase, rivals, places, least=trials.rise_to_turn(places))


def _beyond_like_words(trials: Trials, inside: "Inside", phrase: str) -> float:
    """Against the phrase in other words, and against several such at once, since each may be milder."""
    singly = inside.rewordings(phrase, _LIKE_WORDS)
    together = [" ".join(singly[start : start + _AT_ONCE]) for start in range(0, len(singly), _AT_ONCE)]
    places = trials.held_out[:: len(trials.held_out) // _LIKE_WORD_TEXTS or 1][:_LIKE_WORD_TEXTS]
    return float(np.mean([_unmatched(trials, phrase, rivals, places) for rivals in (singly, together)]))


def _unmatched(
    trials: Trials, phrase: str, rivals: Sequence[str], places: Sequence[Place], least: float = 0
) -> float:
    """How far the phrase outdoes its rivals, as a share of its rise, or of `least` if that is more."""
    own, *others = trials.rises([phrase, *(rivals or [""])], places)
    return float(np.clip((own - np.mean(others)) / max(own, least), 0, 1)) if own > 0 else 0.0
