"""Proofs of many answers at once. They ask together, round by round, to fill the model's batches."""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from tokenproof._base.progress import Advance
from tokenproof._data.examples import Example
from tokenproof._models.head import Head
from tokenproof._models.model import Model
from tokenproof._probing.edits import Probe
from tokenproof._probing.substitutes import Editor, Substitutes
from tokenproof._probing.texts import Text
from tokenproof._proofs.bars import LEAST_EFFECT
from tokenproof._proofs.bland import BlandSubstitutes
from tokenproof._proofs.case import Asking, Case
from tokenproof._proofs.figures import Proof
from tokenproof._proofs.search import Search
from tokenproof._proofs.verdict import judged

Ask = Callable[[Sequence[Example]], np.ndarray]

_TOKENS_AT_ONCE = 50_000
_LONG_VOTES = 5  # times the usual number, which is the most that a noisy model is asked about a text
_MOST_REPLACED = 5  # words. With more, the text would not read naturally.
_UNMOVED = 0.25  # of what their deletion does
_IDLE = 0.05  # of the answer's log-odds


class Claim(NamedTuple):
    """An answer, and what a method says of it."""

    text: Text
    logits: np.ndarray
    scores: np.ndarray | None = None
    """For each unit. None if there are none for this answer."""
    are_stated: bool = False
    """Whether they stand for the quotations in the model's own reasons."""


def usual_calls(words: int) -> int:
    """More than most proofs of a text of that length take."""
    return min(300, 40 + 3 * words)


def prove(
    model: Model, claims: Sequence[Claim], spare: float, advance: Advance, ask: Ask | None = None
) -> list[Proof]:
    """A model whose calls are counted is sent at most `spare` texts, for the first claims first.

    `ask` stands in for the model's `logits`, where answers are stored.
    """
    caller, proofs = model.caller, list[Proof]()
    limit = spare + (caller.calls if caller else 0)

    def affordable() -> float:
        if caller is None:
            return math.inf
        repeats = caller.repeats * (_LONG_VOTES if caller.noise else 1)
        return (limit - caller.calls) / (caller.calls_per_answer * repeats)

    while rest := claims[len(proofs) :]:
        calls = np.cumsum([2 * usual_calls(len(claim.text.units)) for claim in rest])
        tokens = np.cumsum([claim.text.tokens for claim in rest])
        group = rest[: max(1, ((calls <= affordable()) & (tokens <= _TOKENS_AT_ONCE)).sum())]
        proofs += _together(
            model.head, ask or model.logits, group, affordable, lambda: advance(1 / len(claims))
        )
    return proofs


def _together(
    head: Head, ask: Ask, claims: Sequence[Claim], affordable: Callable[[], float], finish: Callable[[], None]
) -> list[Proof]:
    found: list[dict[str, Any]] = [
        {"unit": claim.text.unit, "output": None if head.has_classes else claim.logits.max()}
        for claim in claims
    ]
    cases = [Case(claim.text, head, claim.logits) for claim in claims]
    searching = {n: _proof(case, claims[n], found[n]) for n, case in enumerate(cases)}
    while searching:
        asked: dict[int, list[Probe]] = {}
        left = affordable()
        for n, search in list(searching.items()):
            if (probes := next(search, None)) and len(probes) <= left:
                asked[n], left = probes, left - len(probes)
                continue
            if probes:
                found[n]["reason"] = "out-of-calls"
            del searching[n]
            finish()
        if examples := [cases[n].example(probe) for n, probes in asked.items() for probe in probes]:
            ends = np.cumsum([len(probes) for probes in asked.values()])
            for n, logits in zip(asked, np.split(ask(examples), ends[:-1]), strict=True):
                cases[n].measured.add(asked[n], logits)
                cases[n].calls += len(logits)
    return [Proof(calls=case.calls, **fields) for case, fields in zip(cases, found, strict=True)]


def _proof(case: Case, claim: Claim, found: dict[str, Any]) -> Asking[None]:
    """Each part goes into `found` once it is complete, so a search that is stopped states nothing false."""
    if not (yield from case.open()):
        found["reason"] = "unsteady"
        return
    if case.text.example.asked and case.deletions[case.everything] * case.sign < LEAST_EFFECT:
        found |= {
            "enough": case.exhibit(frozenset(), case.everything, smallest=True),
            "reason": "from-memory",
        }
        return
    search = Search(case)
    enough = yield from search.enough()
    smallest = search.is_smallest(len(enough), are_kept=True)
    found["enough"] = case.exhibit(enough, case.everything - enough, smallest=smallest)
    needed = yield from search.needed(enough)

    text, causes = case.text, enough.union(needed or ())
    idle = (n for block, fall in search.falls.items() for n in block if abs(fall) <= _IDLE * case.margin)
    neutral = {text.words[n] for n in idle} - {text.words[n] for n in causes}
    substitutes = BlandSubstitutes([text], neutral, 0) if text.unit == "word" else Substitutes([text], (), 0)
    natural = Editor(case.measured, substitutes, "replace")
    if needed:
        replaced = None
        if len(needed) <= _MOST_REPLACED and any((probe := substitutes.replacing(0, needed)).new):
            yield from case.ask([probe])
            if not case.changes(probe) and case.measured.fall(probe) < _UNMOVED * case.deletions[needed]:
                replaced = case.answered(probe)
        smallest = search.is_smallest(len(needed), are_kept=False)
        found["needed"] = case.exhibit(needed, needed, smallest=smallest, replaced=replaced)
    if claim.scores is None:
        found["reason"] = "other-class"
    else:
        found |= yield from judged(case, needed or frozenset(), natural, claim.scores, claim.are_stated)
