"""What rewording does to each method on a few texts, for an audit or a repair."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from tokenproof._attribution.options import Options
from tokenproof._base.progress import part_of, stage
from tokenproof._data.examples import Example
from tokenproof._data.words import folded
from tokenproof._models.model import Model
from tokenproof._perturb.attack import Attack, chosen_constraints
from tokenproof._perturb.attempt import Attempt
from tokenproof._perturb.figures import PerturbedRow, Stability
from tokenproof._perturb.language_models import Remembered
from tokenproof._perturb.measure import Measurer
from tokenproof._perturb.reader import Reader
from tokenproof._perturb.rewording import Rewording, Word
from tokenproof._perturb.settings import FROM_TEXTS, AttackSettings, PerturbSettings
from tokenproof._perturb.toolkit import Toolkit
from tokenproof._probing.corpus import Corpus
from tokenproof._statistics.bootstrap import estimate

MOST_TOKENS = 64
"""An attack costs the square of a text's length, so it sees only the start of a long one."""

_ROWS_AT_ONCE = 48


@dataclass(frozen=True)
class AttackParts:
    """TEF as `perturb` runs it by default, before any model is loaded."""

    settings: PerturbSettings
    synonyms: Any

    @classmethod
    def of(cls, settings: AttackSettings, given_synonyms: Any) -> "AttackParts":
        is_cheap = settings.synonyms == FROM_TEXTS and settings.constraints == ["default"]
        constraints = [] if is_cheap else list(chosen_constraints(settings.constraints, settings.synonyms))
        shared = settings.model_dump(include={"budget", "synonyms", "seed"})
        return cls(
            PerturbSettings(**shared, constraints=constraints, against=[]),
            settings.synonyms if given_synonyms is None else given_synonyms,
        )

    def attack(self, model: Model) -> Attack:
        toolkit = Toolkit(self.settings, model.device)
        if self.synonyms == FROM_TEXTS:  # `stability_of` supplies the words
            return Attack.of(toolkit, lambda words: [[] for _ in words], _swap_all, self.settings.constraints)
        attack = Attack.of(toolkit, self.synonyms, "tef", self.settings.constraints)
        if self.settings.synonyms != "mlm":
            return attack
        # Proposals are dear, and the same texts are attacked under several methods or models.
        return replace(attack, synonyms=Remembered[Word, Iterable[str]](attack.synonyms))


@dataclass(frozen=True)
class Rewordings:
    """One attack's results on some texts."""

    rows: list[PerturbedRow]

    @classmethod
    def of(
        cls,
        attack: Attack,
        model: Model,
        options: Options,
        method: str,
        examples: Sequence[Example],
        title: str,
    ) -> "Rewordings":
        reader = Reader(model.shortened(MOST_TOKENS), method, options)
        measurer, rows = Measurer(reader, {}, {}, attack.settings), []
        with stage(title) as advance:
            for start in range(0, len(examples), _ROWS_AT_ONCE):
                window = examples[start : start + _ROWS_AT_ONCE]
                share = part_of(advance, len(window) / len(examples))
                rows += measurer.rows(attack.run(reader, reader.open(window), share))
        return cls(rows)

    def stability(self, seed: int) -> Stability:
        edited = [row for row in self.rows if row.edits and row.pcc is not None]
        return Stability(
            pcc=estimate([row.pcc for row in self.rows], seed),
            edits=sum(len(row.edits) for row in self.rows),
            worst=min(edited, key=lambda row: row.pcc or 0, default=None),
        )


async def _swap_all(attempt: Attempt) -> list[Rewording]:
    """One rewording, with as many words swapped as the budget allows. It costs one explanation."""
    reworded = attempt.original
    for index in attempt.rng.permutation(list(attempt.synonyms))[: attempt.budget].tolist():
        reworded = reworded.with_swap(index, attempt.synonyms[index][0])
    return [reworded] if reworded.swaps and await attempt.distances([reworded]) != [None] else []


def stability_of(
    attack: Attack, corpus: Corpus, method: str, idle_swaps: Mapping[str, str] | None, seed: int
) -> Stability:
    """`idle_swaps` gives a substitute for each word that the model does not use, in place of synonyms."""
    if idle_swaps is not None:
        table = {old: [new] for old, new in idle_swaps.items()}
        attack = replace(attack, synonyms=lambda words: [table.get(folded(word.text), []) for word in words])
    examples = [row.example for row in corpus.rows]
    title = f"Rewording: {method}"
    # A search's length is not known beforehand.
    return Rewordings.of(
        attack,
        model=corpus.model,
        options=corpus.options,
        method=method,
        examples=examples,
        title=title,
    ).stability(seed)
