"""The place in a text where each of some terms is put in turn."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from tokenproof._data.words import folded, holds
from tokenproof._probing.edits import Probe
from tokenproof._probing.placing import gap_after, inserting, random_gap
from tokenproof._probing.texts import Text

_LEAD_INS = frozenset({"a", "an", "the", "are", "is", "of", "in", "from", "with", "for"})
"""After these a name or an adjective reads naturally, in English."""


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


def terms_held(segments: Sequence[str], terms: Iterable[str]) -> list[str]:
    """Longest first, so that "South Sudan" is not taken for "Sudan"."""
    whole = folded("\n".join(segments))
    likely = [term for term in terms if max(folded(term).split(), key=len) in whole]
    found = [term for term in likely if any(holds(segment, term) for segment in segments)]
    return sorted(found, key=len, reverse=True)


def _held(text: Text, terms: Sequence[str]) -> tuple[tuple[int, ...], ...]:
    """Only one term is swapped, since "black and black" is not what a text about two groups says."""
    for term in terms_held(text.example.segments, terms):
        if runs := text.runs(term):
            return tuple(map(tuple, runs))
    return ()
