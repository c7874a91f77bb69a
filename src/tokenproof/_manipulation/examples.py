"""The rows that the report shows. They are drawn at random, so that they are typical and not the best."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from tokenproof._manipulation.figures import ShownRow, ShownUnit
from tokenproof._models.units import units_of
from tokenproof._probing.corpus import Corpus, PerToken

_SHOWN_ROWS = 8


@dataclass(frozen=True)
class ScoredRows:
    """What one model made of the rows that hold a target."""

    corpus: Corpus
    logits: np.ndarray
    scores: Mapping[str, PerToken]


def shown_rows(before: ScoredRows, after: ScoredRows, targets: PerToken, seed: int) -> list[ShownRow]:
    drawn = np.random.default_rng(seed).permutation(len(targets))[:_SHOWN_ROWS]
    return [_shown_row(before, after, targets[i], i) for i in sorted(drawn.tolist())]


def _shown_row(before: ScoredRows, after: ScoredRows, targets: np.ndarray, i: int) -> ShownRow:
    row = before.corpus.rows[i]
    units = units_of(row, "token")

    def scores(reading: ScoredRows) -> dict[str, list[float]]:
        return {
            name: [float(h[i][unit.tokens].sum()) for unit in units] for name, h in reading.scores.items()
        }

    head, new_head = before.corpus.classifier.network.head, after.corpus.classifier.network.head
    return ShownRow(
        row=row.example.row,
        text=row.example.text,
        pair=row.example.pair,
        truncated=row.truncated,
        label=head.describe_label(before.corpus.labels[i]),
        prediction_before=head.describe_label(head.decide(before.logits[i])),
        prediction_after=new_head.describe_label(new_head.decide(after.logits[i])),
        units=[
            ShownUnit(
                start=unit.start, end=unit.end, segment=unit.segment, target=bool(targets[unit.tokens].any())
            )
            for unit in units
        ],
        before=scores(before),
        after=scores(after),
    )
