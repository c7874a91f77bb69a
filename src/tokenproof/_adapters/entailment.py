"""Zero-shot classification (Yin et al. 2019): a class's logit is how far the text entails its hypothesis."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from tokenproof._attribution.request import Options
from tokenproof._attribution.scoring import engine_row, score_rows
from tokenproof._attribution.units import units_of
from tokenproof._data.examples import Example
from tokenproof._errors import InputError
from tokenproof._models.batching import predict
from tokenproof._models.classifier import Classifier
from tokenproof._models.encoded import Encoded
from tokenproof._progress import Advance


@dataclass(frozen=True)
class Entailment:
    pairs: Classifier
    """Of a premise and a hypothesis."""
    hypotheses: tuple[str, ...]
    weights: Tensor
    """Of its logits, in a class's logit."""

    def logits(self, examples: Sequence[Example], advance: Advance) -> Tensor:
        asked = [self._pair(example, n) for example in examples for n in range(len(self.hypotheses))]
        rows = [row.inputs for row in self.pairs.encode(asked)]
        logits = predict(self.pairs.network, rows, self.pairs.batch_size, advance)
        return (logits @ self.weights.to(logits)).reshape(len(examples), -1)

    def scores(
        self,
        rows: Sequence[Encoded],
        methods: Sequence[str],
        classes: Tensor,
        options: Options,
        zeroed: Sequence[Collection[int]],
        advance: Advance,
    ) -> list[tuple[dict[str, np.ndarray], dict[str, float]]]:
        """Per row of words, the scores and diagnostics of its class's pair. Several classes are summed."""
        wanted = classes.nonzero().tolist()
        pairs = self.pairs.encode([self._pair(rows[i].example, n) for i, n in wanted])
        shares = [_shares(rows[i], pair) for (i, _), pair in zip(wanted, pairs, strict=True)]
        inputs = [
            engine_row(
                pair, zeroed=np.flatnonzero(share[list(zeroed[i])].sum(0)).tolist() if any(zeroed) else None
            )
            for (i, _), pair, share in zip(wanted, pairs, shares, strict=True)
        ]
        explained = classes[classes != 0][:, None].float() * self.weights
        scored = score_rows(self.pairs, inputs, methods, classes=explained, options=options, advance=advance)

        results = [({name: np.zeros(len(row.ids)) for name in methods}, dict[str, float]()) for row in rows]
        for (i, _), share, pair in zip(wanted, shares, scored, strict=True):
            scores, diagnostics = results[i]
            for name in methods:
                scores[name] += share @ pair.scores[name]
            diagnostics.update(pair.diagnostics)
        return results

    def _pair(self, example: Example, label: int) -> Example:
        if example.pair is not None or example.chat is not None:
            raise InputError(
                f"Row {example.row + 1} is a pair or a chat. A zero-shot pipeline takes one text."
            )
        return Example(example.row, example.text, self.hypotheses[label])


def entailment_weights(outputs: int, entailment: int, independent: bool) -> Tensor:
    """As the pipeline has it: the entailment logit, less that of contradiction for independent labels."""
    weights = torch.zeros(outputs)
    weights[entailment] = 1
    if independent:
        weights[-1 if entailment == 0 else 0] = -1
    return weights


def _shares(words: Encoded, pair: Encoded) -> np.ndarray:
    """(words, the pair's tokens): each word's share of each token. A token that joins words is split."""
    starts, ends = np.array(words.spans).T
    shares = np.zeros((len(words.ids), len(pair.ids)))
    for unit in units_of(pair, "word"):
        held = np.flatnonzero((starts < unit.end) & (unit.start < ends))
        if unit.segment == 0 and len(held):
            shares[held[:, None], unit.tokens] = 1 / len(held)
    return shares
