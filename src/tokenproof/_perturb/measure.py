"""From what the searches found to the figures of each row."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial

import numpy as np
import scipy

from tokenproof._base.errors import InputError, flag, warn
from tokenproof._base.progress import Advance, unheard
from tokenproof._data.examples import Example
from tokenproof._models.model import Model
from tokenproof._perturb.attack import Attack, most_edits
from tokenproof._perturb.attempt import Found
from tokenproof._perturb.figures import Effect, Outcome, PerturbedRow, WordScores, curve_budgets
from tokenproof._perturb.reader import Query, Reader, Reading
from tokenproof._perturb.rewording import Rewording, passage_pairs
from tokenproof._perturb.settings import PerturbSettings
from tokenproof._perturb.toolkit import JUDGES, Judge, Toolkit
from tokenproof._probing.methods import default_method, obstacle, options_of
from tokenproof._statistics import comparable, pcc, spearman


def _kendall(a: np.ndarray, b: np.ndarray) -> float:
    return float(scipy.stats.kendalltau(a, b, method="asymptotic" if len(a) > 2 else "auto").statistic)


def _top_overlap(percent: int, a: np.ndarray, b: np.ndarray) -> float:
    """The share of a's top words that are among b's. At least one word counts, and ties go to the earlier."""
    k = max(1, len(a) * percent // 100)
    top_a, top_b = (set(np.argsort(-x, kind="stable")[:k]) for x in (a, b))
    return len(top_a & top_b) / k


AGREEMENTS: dict[str, Callable[[np.ndarray, np.ndarray], float | None]] = {
    "pcc": pcc,
    "kendall": _kendall,
    "spearman": spearman,
    **{f"top_{percent}": partial(_top_overlap, percent) for percent in (10, 30, 50)},
}


def agreement(a: np.ndarray, b: np.ndarray) -> dict[str, float | None]:
    shared = comparable(a, b)
    return {name: None if shared is None else figure(*shared) for name, figure in AGREEMENTS.items()}


@dataclass(frozen=True)
class Measurer:
    attack: Attack
    reader: Reader
    transfers: Mapping[str, Reader] = field(default_factory=dict)
    judges: Mapping[str, Judge] = field(default_factory=dict)

    @classmethod
    def of(cls, reader: Reader, other: Model | None, settings: PerturbSettings) -> "Measurer":
        """`other` is the transfer model."""
        toolkit = Toolkit(settings, reader.model.device)
        return cls(
            Attack.of(toolkit), reader, _transfers(reader, other, settings), _judges(toolkit, reader.model)
        )

    def rows(self, examples: Sequence[Example], advance: Advance = unheard) -> list[PerturbedRow]:
        """Attack the examples together."""
        settings = self.attack.settings
        attacked = self.attack.run(self.reader, self.reader.open(examples), advance)
        originals = {found.steps[-1]: found.steps[0] for searches in attacked for found in searches}
        transferred = {name: _transferred(reader, originals) for name, reader in self.transfers.items()}
        edited = [final for final in originals if final.swaps]  # the others would flatter the attack
        judged = {
            name: dict(zip(edited, judge(list(map(passage_pairs, edited))), strict=True))
            for name, judge in self.judges.items()
        }

        def outcome(found: Found) -> Outcome:
            final, effect = found.steps[-1], _effect(found.readings[0], found.readings[-1])
            return Outcome(
                perturbed=final.text,
                perturbed_pair=final.pair,
                edits=final.edits,
                prediction_kept=effect.prediction_kept,
                pcc=effect.figures["pcc"],
                figures=effect.figures | {name: values.get(final) for name, values in judged.items()},
                curve=[_pcc_within(budget, found) for budget in curve_budgets(settings.budget)],
                transfer={name: effects[final] for name, effects in transferred.items()},
                rejected=found.rejected,
                queries=found.queries,
            )

        return [
            PerturbedRow(
                **dict(outcome(main)),
                row=example.row,
                text=example.text,
                pair=example.pair,
                prediction=self.reader.prediction(main.readings[0]),
                truncated=main.readings[0].truncated,
                words=_word_scores(main),
                baselines=dict(zip(settings.against, map(outcome, others), strict=True)),
            )
            for example, (main, *others) in zip(examples, attacked, strict=True)
        ]


def _transfers(reader: Reader, other: Model | None, settings: PerturbSettings) -> dict[str, Reader]:
    """Each model under each method that applies to it. A method must apply to one of them."""
    attacked, methods = reader.model, [name for name in settings.transfer if name != reader.method]
    if other is None:
        return {name: Reader.of(attacked, name, settings) for name in methods}
    options = options_of(other, settings)
    first = default_method(other, options) if obstacle(other, reader.method) else reader.method
    on_other = [name for name in dict.fromkeys([first, *methods]) if not obstacle(other, name)]
    on_attacked = [name for name in methods if name not in on_other or not obstacle(attacked, name)]
    return {
        **{name: Reader.of(attacked, name, settings) for name in on_attacked},
        **{f"{name} on the transfer model": Reader.of(other, name, settings) for name in on_other},
    }


def _judges(toolkit: Toolkit, attacked: Model) -> dict[str, Judge]:
    """They only describe the result, so one that was not asked for by name cannot stop an offline run."""
    asked, judges = toolkit.settings.judges, {}
    if not (asked or attacked.inside or toolkit.settings.synonyms == "mlm"):
        return {}  # nothing else in this run needs torch, which takes seconds to load
    for name, build in JUDGES.items():
        try:
            if not asked or name in asked:
                judges[name] = build(toolkit)
        except InputError as error:
            if asked:
                raise
            warn(f"The figure {name} is left out. {error} Pass {flag.judges} to choose the figures.")
    return judges


def _effect(before: Reading, after: Reading) -> Effect:
    """Explanations of two different answers are expected to differ, so they are not compared."""
    figures = agreement(before.scores, after.scores) if after.keeps_prediction else dict.fromkeys(AGREEMENTS)
    return Effect(prediction_kept=after.keeps_prediction, figures=figures)


def _pcc_within(budget: float, found: Found) -> float | None:
    edits = most_edits(budget, len(found.steps[0].words))
    reading = found.readings[max(n for n, step in enumerate(found.steps) if len(step.swaps) <= edits)]
    return pcc(found.readings[0].scores, reading.scores) if reading.keeps_prediction else None


def _transferred(reader: Reader, originals: Mapping[Rewording, Rewording]) -> dict[Rewording, Effect]:
    """`originals` is by rewording."""
    distinct, edited = list(dict.fromkeys(originals.values())), [one for one in originals if one.swaps]
    readings = dict(zip(distinct, reader.read(list(map(Query, distinct))), strict=True))
    queries = [Query(final, readings[originals[final]]) for final in edited]
    readings.update(zip(edited, reader.read(queries), strict=True))
    return {final: _effect(readings[original], readings[final]) for final, original in originals.items()}


def _word_scores(found: Found) -> list[WordScores]:
    before, after = (
        [None if np.isnan(score) else score for score in found.readings[n].scores.tolist()] for n in (0, -1)
    )
    return [
        WordScores(start=word.start, end=word.end, segment=word.segment, before=a, after=b)
        for word, a, b in zip(found.steps[0].words, before, after, strict=True)
    ]
