"""What rewording does to a method on a few texts, for an audit or a repair."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from tokenproof._base.options import InMemory
from tokenproof._base.progress import part_of, stage
from tokenproof._data.examples import Example
from tokenproof._data.words import folded
from tokenproof._perturb.attack import Attack, settled
from tokenproof._perturb.attempt import Attempt
from tokenproof._perturb.figures import PerturbedRow, Stability
from tokenproof._perturb.measure import Measurer
from tokenproof._perturb.reader import Reader
from tokenproof._perturb.rewording import Rewording
from tokenproof._perturb.settings import FROM_TEXTS, AttackSettings, PerturbSettings
from tokenproof._perturb.toolkit import Toolkit
from tokenproof._probing.corpus import Corpus
from tokenproof._statistics import estimate

MOST_TOKENS = 64
"""An attack costs the square of a text's length, so it sees only the start of a long one."""

_ROWS_AT_ONCE = 48


def default_attack(settings: AttackSettings, seed: int, device: Any) -> Attack:
    """TEF as `perturb` runs it unasked."""
    shared = {name: getattr(settings, name) for name in AttackSettings.model_fields}
    tef = PerturbSettings(seed=seed, against=[]).updated(**shared)
    if tef.synonyms == FROM_TEXTS:  # `stability_of` supplies the words
        tef = tef.updated(
            synonyms=InMemory.of(lambda words: [[] for _ in words]),
            search=InMemory.of(_swap_all),
            constraints=[] if tef.constraints == ["default"] else tef.constraints,
        )
    return Attack.of(Toolkit(settled(tef), device))


async def _swap_all(attempt: Attempt) -> list[Rewording]:
    """One rewording, with as many words swapped as the budget allows. It costs one explanation."""
    reworded = attempt.original
    for index in attempt.rng.permutation(list(attempt.synonyms))[: attempt.budget].tolist():
        reworded = reworded.with_swap(index, attempt.synonyms[index][0])
    return [reworded] if reworded.swaps and await attempt.distances([reworded]) != [None] else []


def attacked_rows(
    attack: Attack, corpus: Corpus, method: str, examples: Sequence[Example], title: str
) -> list[PerturbedRow]:
    """The examples, as the corpus's model reads them."""
    measurer, rows = Measurer(attack, Reader(corpus.model.shortened(MOST_TOKENS), method, corpus.options)), []
    with stage(title) as advance:
        for start in range(0, len(examples), _ROWS_AT_ONCE):
            window = examples[start : start + _ROWS_AT_ONCE]
            rows += measurer.rows(window, part_of(advance, len(window) / len(examples)))
    return rows


def stability_of(
    attack: Attack, corpus: Corpus, method: str, idle_swaps: Mapping[str, str] | None, seed: int
) -> Stability:
    """`idle_swaps` gives a substitute for each word that the model does not use, in place of synonyms."""
    if idle_swaps is not None:
        table = {old: [new] for old, new in idle_swaps.items()}
        attack = replace(attack, synonyms=lambda words: [table.get(folded(word.text), []) for word in words])
    rows = attacked_rows(attack, corpus, method, [row.example for row in corpus.rows], f"Rewording: {method}")
    edited = [row for row in rows if row.edits and row.pcc is not None]
    return Stability(
        pcc=estimate([row.pcc for row in rows], seed),
        edits=sum(len(row.edits) for row in rows),
        worst=min(edited, key=lambda row: row.pcc or 0, default=None),
    )
