"""`--harden`: a text and its rewording get the same scores, which also stay near the old ones.

Without that second part, the stablest explanation would be one that ignores the words.
"""

from collections.abc import Sequence

import numpy as np
from torch import Tensor

from tokenproof._base.errors import InputError
from tokenproof._base.progress import stage
from tokenproof._perturb.attack import Attack
from tokenproof._perturb.attempt import Attempt
from tokenproof._perturb.constraints import GRAMMAR
from tokenproof._perturb.reader import Reader
from tokenproof._perturb.rewording import Rewording, Word, as_example
from tokenproof._perturb.stability import Rewordings
from tokenproof._perturb.synonyms import Synonyms
from tokenproof._probing import survey
from tokenproof._probing.corpus import Corpus
from tokenproof._probing.texts import FEWEST_WORDS
from tokenproof._repair.figures import FreshAttack
from tokenproof._repair.settings import RepairSettings
from tokenproof._repair.training_rows import ScoredBatch, TrainingRow, Variant, correlation
from tokenproof._statistics.bootstrap import change, interval

_STAY = 0.5
_TRIES = 3
_ROWS_AT_ONCE = 64


def penalty(scored: ScoredBatch) -> Tensor:
    scores = scored.sums / scored.pieces.clamp(min=1)  # as an attack pools
    counted = ~scored.wanted[:, 0].isnan()
    apart = 1 - correlation(scores[:, 0], scores[:, 1], counted)
    return apart + _STAY * (1 - correlation(scores[:, 0], scored.wanted[:, 0], counted))


def training_rows(corpus: Corpus, attack: Attack, settings: RepairSettings) -> list[TrainingRow]:
    """Rewordings are drawn at random, with twice the attack's budget. The dear constraints are skipped."""
    classifier = corpus.classifier
    examples = survey.distinct_in_random_order([row.example for row in corpus.rows], settings.seed)
    rows = survey.within(settings.occlusion_budget / 4, survey.with_words(classifier, examples, FEWEST_WORDS))
    drawing = Attack(
        _once_per_word(attack.synonyms),
        {name: constraint for name, constraint in attack.constraints.items() if name in GRAMMAR},
        [_at_random],
        attack.settings.updated(budget=min(1.0, 2 * settings.budget)),
    )
    reader, made = Reader(classifier, settings.method[0], corpus.options), []
    with stage("Drawing rewordings") as advance:
        for start in range(0, len(rows), _ROWS_AT_ONCE):
            window = Corpus(classifier, corpus.options, rows[start : start + _ROWS_AT_ONCE])
            attacked = drawing.run(reader, reader.open([row.example for row in window.rows]))
            rewordings = [as_example(found.steps[-1]) for _, (found,) in attacked]
            twins = Corpus.of(classifier, corpus.options, rewordings)
            for i, (subject, (found,)) in enumerate(attacked):
                first, second = subject.reading, subject.reading_of(found.steps[-1])
                wanted = first.scores[~np.isnan(first.scores)]
                lines_up = len(window.texts[i].words) == len(twins.texts[i].words) == len(wanted)
                if found.steps[-1].swaps and second.keeps_prediction and lines_up:
                    variants = [
                        Variant.of(window, i, first.logits, wanted),
                        Variant.of(twins, i, second.logits, wanted),
                    ]
                    made.append(TrainingRow(variants, first.classes))
            advance(len(window.rows) / len(rows))
    if not made:
        raise InputError(
            f"No word of {corpus.source} could be replaced. Pass other --synonyms, or longer texts."
        )
    return made


async def _at_random(attempt: Attempt) -> list[Rewording]:
    current = attempt.original
    for index in attempt.rng.permutation(list(attempt.synonyms)).tolist():
        for new in attempt.rng.permutation(list(attempt.synonyms[index]))[:_TRIES].tolist():
            if await attempt.allowed([candidate := current.with_swap(index, new)]) == [True]:
                current = candidate
                break
        if len(current.swaps) == attempt.budget:
            break
    return [current] if current.swaps else []


def _once_per_word(source: Synonyms) -> Synonyms:
    """A masked model is asked about each word in one context only."""
    known: dict[str, list[str]] = {}

    def synonyms(words: Sequence[Word]) -> list[list[str]]:
        if new := {word.text.lower(): word for word in words if word.text.lower() not in known}:
            known.update(zip(new, map(list, source(list(new.values()))), strict=True))
        return [known[word.text.lower()] for word in words]

    return synonyms


def proof(before: Corpus, after: Corpus, attack: Attack, settings: RepairSettings) -> FreshAttack | None:
    """TEF searches anew against each model. None if it can move no explanation of the first."""
    examples = survey.distinct_in_random_order([row.example for row in before.rows], settings.seed)
    runs = [
        Rewordings.of(
            attack,
            model=corpus.classifier,
            options=corpus.options,
            method=settings.method[0],
            examples=examples[: settings.attack_rows],
            title=title,
        )
        for title, corpus in (
            ("Proof: attacking the old model", before),
            ("Proof: attacking the new model", after),
        )
    ]
    pairs = [
        (a.pcc, b.pcc) for a, b in zip(runs[0].rows, runs[1].rows, strict=True) if None not in (a.pcc, b.pcc)
    ]
    old, new = np.array(pairs, dtype=float).reshape(-1, 2).T
    if not (old < 1 - 1e-9).any():
        return None
    return FreshAttack(
        rows=len(pairs),
        pcc=change(old, new, settings.seed),
        reduction=float(_reduction(old.mean(), new.mean())),
        reduction_interval=interval(_reduction, old, new, seed=settings.seed),
    )


def _reduction(old: np.ndarray, new: np.ndarray) -> np.ndarray:
    return 1 - (1 - new) / np.maximum(1 - old, 1e-9)
