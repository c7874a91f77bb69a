"""Scores from inside a zero-shot classifier, which reads a text once for each class.

Most methods add up pass by pass. Saliency and ig do not, since f joins the outputs of all the passes.
"""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np
import torch
from torch import Tensor

from tokenproof._attribution.engine import engine_row, naming_refusals, score_rows
from tokenproof._attribution.integrated import AdaptivePath, Line, baseline_of, gauss_legendre
from tokenproof._attribution.methods import METHODS
from tokenproof._attribution.options import Options, Scored
from tokenproof._attribution.trace import Request, Trace
from tokenproof._base.progress import Advance, part_of
from tokenproof._models.encoded import Encoded, Row, units_of
from tokenproof._models.head import Head
from tokenproof._models.networks.batching import on_device, pad
from tokenproof._models.networks.network import Network
from tokenproof._models.objects.entailment import Entailment

_JOINT_METHODS = ("saliency", "ig")


Join = Callable[[Tensor], Tensor]
"""From the passes' outputs, along the last axis, to f."""


def chain_rule(join: Join, outputs: Tensor) -> Tensor:
    """∂f/∂z for each pass's output z."""
    with torch.inference_mode(False), torch.enable_grad():
        outputs = outputs.detach().clone().requires_grad_()
        return torch.autograd.grad(join(outputs).sum(), outputs)[0]


@dataclass(frozen=True)
class Passes:
    """Each holds the same text among other tokens, which are marked as special."""

    network: Network
    rows: Sequence[Row]
    weights: np.ndarray
    """Of a pass's logits, in its output."""
    options: Options

    @torch.inference_mode(False)
    @torch.enable_grad()
    def gradients(self) -> list[np.ndarray]:
        """∂z/∂e for each pass, as (tokens, width)."""
        requests = map(self._request, self.rows)
        return [request.trace.gradient(request.f, "e")[0].cpu().numpy() for request in requests]

    @torch.inference_mode(False)
    @torch.enable_grad()
    def integrated_gradients(self, join: Join) -> tuple[list[np.ndarray], dict[str, float]]:
        """Each pass's scores, and the diagnostics. The text moves in all passes at once, and nothing else."""
        lines = list(map(self._line, self.rows))

        def at(alphas: Sequence[float]) -> tuple[np.ndarray, np.ndarray]:
            found = [line.slopes([0] * len(alphas), alphas) for line in lines]
            outputs = torch.from_numpy(np.stack([z for z, _ in found], -1))
            weights = chain_rule(join, outputs).numpy().T
            slopes = [w[:, None] * slope for w, (_, slope) in zip(weights, found, strict=True)]
            return join(outputs).numpy(), np.concatenate(slopes, -1)

        if self.options.tolerance is None:
            nodes, weights = gauss_legendre(self.options.steps)
            f, slopes = at([0, 1, *nodes])
            scores, change, steps = weights @ slopes[2:], f[1] - f[0], len(nodes)
        else:
            path = AdaptivePath(self.options.tolerance, self.options.steps)
            while alphas := path.wanted():
                for point in zip(alphas, *at(alphas), strict=True):
                    path.add(*point)
            scores, change, steps = path.scores, path.change, path.points
        diagnostics = {"change": change, "completeness_error": abs(scores.sum() - change), "steps": steps}
        ends = np.cumsum([len(row["input_ids"]) for row in self.rows])
        return np.split(scores, ends[:-1]), {name: float(value) for name, value in diagnostics.items()}

    def _request(self, row: Row) -> Request:
        trace = Trace(self.network, on_device(self.network, pad(self.network, [row])))
        return Request(trace, trace.logits.new_tensor(self.weights[None]), self.options)

    @torch.no_grad()
    def _line(self, row: Row) -> Line:
        request = self._request(row)
        return Line(request, request.trace.value("e"), baseline_of(request))


@dataclass(frozen=True)
class _Pair:
    """A text with one class's hypothesis."""

    encoded: Encoded
    row: Row
    shares: np.ndarray
    """(words, the pair's tokens): each word's share of each token. A token that joins words is split."""

    @classmethod
    def of(cls, words: Encoded, pair: Encoded, zeroed: Collection[int]) -> "_Pair":
        starts, ends = np.array(words.spans).T
        shares = np.zeros((len(words.ids), len(pair.ids)))
        for unit in units_of(pair, "word"):
            held = np.flatnonzero((starts < unit.end) & (unit.start < ends))
            if unit.segment == 0 and len(held):
                shares[held[:, None], unit.tokens] = 1 / len(held)
        row = engine_row(pair, zeroed=np.flatnonzero(shares[list(zeroed)].sum(0)).tolist())
        return cls(pair, {**row, "special_tokens_mask": [side != 0 for side in pair.segments]}, shares)

    @property
    def text_tokens(self) -> list[int]:
        return [token for token, side in enumerate(self.encoded.segments) if side == 0]


@dataclass(frozen=True)
class ZeroShotScorer:
    entailment: Entailment
    head: Head
    options: Options

    def scores(
        self,
        rows: Sequence[Encoded],
        methods: Sequence[str],
        classes: np.ndarray | None,
        zeroed: Sequence[Collection[int]],
        advance: Advance,
    ) -> list[Scored]:
        labels, entailment = range(len(self.head.labels)), self.entailment
        encoded = iter(entailment.pairs.encode([entailment.pair(r.example, n) for r in rows for n in labels]))
        pairs = [
            [_Pair.of(row, pair, gone) for pair in islice(encoded, len(labels))]
            for row, gone in zip(rows, zeroed, strict=True)
        ]
        advance = part_of(advance, 1 / (1 + len(methods)))
        read = self._traced([pair for text in pairs for pair in text], [], None, advance)
        outputs = np.stack([pair.logits for pair in read])
        logits = (outputs @ self.entailment.weights).reshape(len(rows), -1)
        classes = self.head.answer_classes(logits) if classes is None else classes
        scored = [
            Scored(z, explained, {name: np.zeros(len(row.ids)) for name in methods}, {})
            for row, z, explained in zip(rows, logits, classes, strict=True)
        ]
        for name in methods:
            # Attention is the same whatever is explained, so it is read from the class's own pass.
            weights = classes
            if METHODS[name].uses_gradient:
                weights = chain_rule(self._f(classes), torch.from_numpy(logits)).numpy()
            if name in _JOINT_METHODS:
                for text in zip(scored, pairs, weights, strict=True):
                    self._add_jointly(name, *text)
                    advance(1 / len(rows))
            else:
                self._add_by_pass(name, scored, pairs, weights, advance)
        return scored

    def _f(self, classes: np.ndarray) -> Join:
        f = self.head.log_odds if self.options.log_odds else self.head.logit
        return lambda logits: f(logits, torch.tensor(classes))

    @property
    def _of_one_pass(self) -> Options:
        return replace(self.options, log_odds=False, keeps_template=True)

    def _traced(
        self, pairs: Sequence[_Pair], methods: Sequence[str], classes: np.ndarray | None, advance: Advance
    ) -> list[Scored]:
        rows = [pair.row for pair in pairs]
        return score_rows(self.entailment.pairs, rows, methods, classes, self._of_one_pass, advance)

    def _add_by_pass(
        self, name: str, scored: list[Scored], pairs: list[list[_Pair]], weights: np.ndarray, advance: Advance
    ) -> None:
        wanted = np.argwhere(weights).tolist()
        explained = weights[weights != 0][:, None] * self.entailment.weights
        found = self._traced([pairs[i][n] for i, n in wanted], [name], explained, advance)
        for (i, n), pair in zip(wanted, found, strict=True):
            scored[i].scores[name] += pairs[i][n].shares @ pair.scores[name]

    def _add_jointly(self, name: str, scored: Scored, pairs: list[_Pair], weights: np.ndarray) -> None:
        # Under the log-odds a pass counts even where its weight has rounded to 0, since ig leaves this point.
        joins_all = self.options.log_odds and len(self.head.alternatives) == len(weights)
        used = np.ones_like(weights, dtype=bool) if joins_all else weights != 0
        if not (pairs := [pair for pair, is_used in zip(pairs, used, strict=True) if is_used]):
            return
        rows = [pair.row for pair in pairs]
        passes = Passes(self.entailment.pairs.network, rows, self.entailment.weights, self._of_one_pass)
        with naming_refusals([name]):
            if name == "saliency":
                scored.scores[name] = _saliency(pairs, passes.gradients(), weights[used].tolist())
            else:
                by_pass, diagnostics = passes.integrated_gradients(self._f(scored.classes[used]))
                scored.scores[name] += sum(p.shares @ s for p, s in zip(pairs, by_pass, strict=True))
                scored.diagnostics.update(diagnostics)


def _saliency(pairs: list[_Pair], gradients: list[np.ndarray], weights: list[float]) -> np.ndarray:
    """A token's gradients add up before their size is taken. A long hypothesis leaves less of the text."""
    fullest = max(pairs, key=lambda pair: len(pair.text_tokens))
    spans = [fullest.encoded.spans[token] for token in fullest.text_tokens]
    total = np.zeros((len(spans), gradients[0].shape[-1]))
    for pair, gradient, weight in zip(pairs, gradients, weights, strict=True):
        if tokens := pair.text_tokens:
            start = spans.index(pair.encoded.spans[tokens[0]])
            total[start : start + len(tokens)] += weight * gradient[tokens]
    return fullest.shares[:, fullest.text_tokens] @ np.abs(total).sum(-1)
