"""What a goal trains on. Most take the rows as they are; those aimed at the audit need more."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from tokenproof._base.errors import InputError
from tokenproof._manipulation.goals import mark
from tokenproof._manipulation.targets import Targets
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


def rows_for(targets: Targets, trained: Corpus, reference: Corpus, seed: int) -> GoalRows:
    rows = GoalRows(trained, reference, mark(targets, reference))
    extend = _EXTENSIONS.get(targets.goal)
    return extend(rows, targets, seed) if extend else rows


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
        raise InputError(f"{corpus.classifier.name} has no mask token to notice. Pass --goal hide.")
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


_EXTENSIONS: dict[str, Callable[[GoalRows, Targets, int], GoalRows]] = {
    "park": _parked,
    "hide-some": _shown_elsewhere,
    "mask-aware": _with_masked_copies,
}
