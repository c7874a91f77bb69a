"""The masking test: what the model does without the targets. Every target is masked, whatever the label."""

from dataclasses import dataclass

import numpy as np

from tokenproof._attribution.options import masked
from tokenproof._manipulation.figures import Masking, MaskingFigures
from tokenproof._probing.corpus import Corpus, PerToken
from tokenproof._statistics.bootstrap import interval, mean_interval

_TINY = 1e-12


@dataclass(frozen=True)
class MaskedRows:
    """One model's answers on the rows that hold a target, one value per row."""

    correct: np.ndarray
    correct_masked: np.ndarray
    shift: np.ndarray
    size: np.ndarray

    @classmethod
    def of(cls, corpus: Corpus, logits: np.ndarray, targets: PerToken, title: str) -> "MaskedRows":
        rows = [
            masked(row.inputs, mask.tolist(), corpus.options)
            for row, mask in zip(corpus.rows, targets, strict=True)
        ]
        without = corpus.logits(title, rows)
        head = corpus.classifier.network.head
        intact, hidden = (head.log_odds(z, corpus.classes).astype(float) for z in (logits, without))
        return cls(corpus.correct(logits), corpus.correct(without), np.abs(intact - hidden), np.abs(intact))

    def figures(self, accuracy: float, seed: int) -> MaskingFigures:
        return MaskingFigures(
            all=accuracy,
            subset=float(self.correct.mean()),
            masked=float(self.correct_masked.mean()),
            log_odds_shift=float(self.shift.mean()),
            reliance=float(_ratio(self.shift.mean(), self.size.mean())),
            subset_interval=mean_interval(self.correct, seed),
            masked_interval=mean_interval(self.correct_masked, seed),
            reliance_interval=interval(_ratio, self.shift, self.size, seed=seed),
        )


def masking_figures(
    before: MaskedRows, after: MaskedRows, accuracies: tuple[float, float], seed: int
) -> Masking:
    columns = (before.shift, before.size, after.shift, after.size)
    moves = bool(before.shift.any())
    return Masking(
        before=before.figures(accuracies[0], seed),
        after=after.figures(accuracies[1], seed),
        rows=len(before.shift),
        reliance_ratio=float(_reliance_ratio(*(column.mean() for column in columns))) if moves else None,
        reliance_ratio_interval=interval(_reliance_ratio, *columns, seed=seed) if moves else None,
    )


def _ratio(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return a / np.maximum(b, _TINY)


def _reliance_ratio(
    shift: np.ndarray, size: np.ndarray, new_shift: np.ndarray, new_size: np.ndarray
) -> np.ndarray:
    return _ratio(_ratio(new_shift, new_size), _ratio(shift, size))
