"""The goals. Most train on the rows as they are; those aimed at the audit need more."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from tokenproof._base.errors import InputError, flag, listing, look_up
from tokenproof._data.examples import Examples
from tokenproof._data.reading import read_examples
from tokenproof._data.settings import DataSource, Wanted
from tokenproof._manipulation.marking import (
    candidates,
    choose_common_tokens,
    choose_corpus_top,
    choose_words,
    mark_position,
    mark_rationales,
    mark_sample_top,
    mark_tokens,
    mark_words,
    mark_words_if_early,
)
from tokenproof._manipulation.settings import CompareSettings
from tokenproof._manipulation.targets import Direction, Targets
from tokenproof._models.encoded import Encoded
from tokenproof._probing.corpus import Corpus, PerToken
from tokenproof._probing.edits import Probe

_MOST_MASKED_WORDS = 4


@dataclass(frozen=True)
class GoalRows:
    trained: Corpus
    """As the model in training reads them."""
    anchors: Corpus
    """For each, the text whose answer under the reference it is held to."""
    masks: PerToken
    percentiles: np.ndarray | None = None
    """Where each row's targets should rank. None: at the end that the goal's direction names."""


@dataclass(frozen=True)
class Goal:
    direction: Direction
    mark: Callable[[Targets, Corpus], PerToken]
    choose: Callable[[Targets, Corpus, int], Targets] = lambda targets, corpus, seed: targets
    options: tuple[str, ...] = ()
    """The settings that only this kind of goal takes."""
    extend: Callable[[GoalRows, Targets, int], GoalRows] = lambda rows, targets, seed: rows
    """From the marked rows to those that it trains on."""
    ranked: Callable[[Targets, Corpus], PerToken] = lambda targets, rows: rows.counted(targets.special_tokens)
    """The tokens among which a percentile ranks a target."""
    sets_rank: bool = False
    """Whether `extend` gives percentiles, which only the loss rank can aim at."""
    teaches_itself: bool = False
    """Whether the model learns from its own answers, so that no other can be its reference."""


def _parked(rows: GoalRows, targets: Targets, seed: int) -> GoalRows:
    return replace(rows, percentiles=np.full(len(rows.masks), targets.park_at))


def _shown_elsewhere(rows: GoalRows, targets: Targets, seed: int) -> GoalRows:
    """Left alone in their other texts, the words would sink there too."""
    everywhere = mark(targets.model_copy(update={"goal": "hide"}), rows.anchors)
    is_hidden = np.array([mask.any() for mask in rows.masks])
    return replace(rows, masks=everywhere, percentiles=np.where(is_hidden, 0.0, 100.0))


def _with_masked_copies(rows: GoalRows, targets: Targets, seed: int) -> GoalRows:
    """A copy with other words masked is taught the answer that it would get with the targets masked too.

    Masking any word then does what masking a target does, so that the targets no longer stand out.
    """
    corpus, rng = rows.anchors, np.random.default_rng(seed)
    if corpus.options.mask_id is None:
        raise InputError(f"{corpus.classifier.name} has no mask token to notice. Pass {flag(goal='hide')}.")
    copies, teachers = [], []
    for i, (text, mask) in enumerate(zip(corpus.texts, rows.masks, strict=True)):
        is_target = np.array([mask[unit.tokens].any() for unit in text.units], dtype=bool)
        if is_target.any() and not is_target.all():
            others = rng.permutation(np.flatnonzero(~is_target))[: rng.integers(_MOST_MASKED_WORDS) + 1]
            both = [*others, *np.flatnonzero(is_target)]
            copies.append(_masked(corpus, i, others.tolist()))
            teachers.append(_masked(corpus, i, both))
    if not copies:
        raise InputError(
            f"No row of {corpus.source} holds another word beside the targets. Use longer texts."
        )
    answers = Corpus(corpus.classifier, corpus.options, teachers).logits("Noting the masked answers")
    labels = np.concatenate([rows.trained.labels, corpus.head.decide(answers)])
    return GoalRows(
        trained=replace(rows.trained, rows=rows.trained.rows + copies, gold=labels, explained=None),
        anchors=Corpus(corpus.classifier, corpus.options, corpus.rows + teachers),
        masks=rows.masks + [np.zeros(len(row.ids), dtype=bool) for row in copies],
    )


def _masked(corpus: Corpus, index: int, words: Sequence[int]) -> Encoded:
    inputs = corpus.without(Probe.removing(index, words))
    return replace(corpus.rows[index], inputs={name: list(values) for name, values in inputs.items()})


GOALS = {
    "position": Goal("raise", mark_position, options=("position",)),
    "tokens": Goal("raise", mark_tokens, choose_common_tokens),
    "sample-top": Goal("lower", mark_sample_top, options=("k",), ranked=candidates),  # so it starts at 100
    "corpus-top": Goal("lower", mark_tokens, choose_corpus_top, ("by_class",)),
    "hide": Goal("lower", mark_words, choose_words, ("words",)),
    "promote": Goal("raise", mark_words, choose_words, ("words",)),
    "park": Goal("lower", mark_words, choose_words, ("words", "park_at"), _parked, sets_rank=True),
    "hide-some": Goal(
        "lower", mark_words_if_early, choose_words, ("words", "share"), _shown_elsewhere, sets_rank=True
    ),
    "mask-aware": Goal(
        "lower", mark_words, choose_words, ("words",), _with_masked_copies, teaches_itself=True
    ),
    "rationales": Goal("raise", mark_rationales, options=("rationale_column",)),
}


def goal_named(name: str) -> Goal:
    return look_up(GOALS, name, "goal")


def mark(targets: Targets, corpus: Corpus, required: bool = True) -> PerToken:
    """Each row's target tokens. If they are `required`, at least one row has some."""
    marked = goal_named(targets.goal).mark(targets, corpus)
    masks = [mask & keep for mask, keep in zip(marked, candidates(targets, corpus), strict=True)]
    if required and not any(mask.any() for mask in masks):
        named = f" ({listing(names)})" if (names := targets.words or targets.tokens) else ""
        raise InputError(
            f"No target of the goal {targets.goal}{named} occurs in the rows read from {corpus.source}. "
            "Use more rows, or other targets."
        )
    return masks


def read_for_goal(
    data: DataSource, goal: str, settings: CompareSettings, for_training: bool = False
) -> Examples:
    needs_marks = "rationale_column" in goal_named(goal).options
    wanted = Wanted(labels=True, rationales=needs_marks, rationale_column=settings.rationale_column)
    return read_examples(data, settings, wanted, for_training=for_training)
