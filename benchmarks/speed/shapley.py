"""Our Shapley method against SHAP's text explainer, at equal error against the exact values.

Both play one game: the answer's log-odds, with the mask token in place of each hidden token.
"""

from collections.abc import Iterator, Sequence
from functools import partial
from math import comb
from typing import Any

import numpy as np
import shap
import torch
from contests import Contest, Subject, scores_of
from peers import Peer, Scores
from race import median_correlation

from tokenproof._probing.coalitions import readings

_LENGTHS = range(8, 11)  # in tokens; the exact values take 2 to that power
_SAMPLES = (1, 96, 128, 256, 512)


def shapley(subject: Subject, texts: Sequence[str]) -> Iterator[Contest]:
    """SHAP runs as it comes. Ours takes the fewest samples at which it errs no more."""
    peer = subject.peer
    exact = [_exact(peer, text) for text in texts]
    explain = partial(subject.explain, texts, method="shapley")
    their_error = _error(_by_shap(peer, texts), exact)
    for samples in _SAMPLES:
        if (our_error := _error(scores_of(explain("fp32", samples=samples)), exact)) <= their_error:
            break
    read = [readings(length - 2, ["shapley"], samples).at_first for length in subject.lengths(texts)]
    yield Contest(
        partial(explain, samples=samples),
        {"SHAP": partial(_by_shap, peer, texts)},
        subject.operations(texts, read),
        agreement=lambda ours, theirs: (
            median_correlation(scores_of(ours), exact) * (our_error <= their_error)
        ),
        precisions=("fp32",),
        least_agreement=0.9,
        note=lambda *_: f"{np.mean(read):.0f} readings; errors {our_error:.1%} and {their_error:.1%}",
    )


def is_short_and_plain(tokenizer: Any, text: str) -> bool:
    """SHAP masks by rewriting the text, which would split a word of several pieces anew."""
    pieces = tokenizer.tokenize(text)
    return len(pieces) in _LENGTHS and len(pieces) == len(text.split())


@torch.no_grad()
def _margins(peer: Peer, inputs: dict[str, torch.Tensor]) -> np.ndarray:
    """The log-odds of the second class."""
    return peer.model(**inputs).logits.diff()[:, 0].double().cpu().numpy()


def _exact(peer: Peer, text: str) -> np.ndarray:
    ids = peer.encode([text])["input_ids"]
    n = ids.shape[1] - 2
    kept = (np.arange(2**n)[:, None] >> np.arange(n) & 1).astype(bool)
    is_kept = torch.from_numpy(np.pad(kept, [(0, 0), (1, 1)], constant_values=True)).to(ids.device)
    rows = torch.where(is_kept, ids, peer.tokenizer.mask_token_id)
    v = np.concatenate([_margins(peer, {"input_ids": part}) for part in rows.split(128)])
    values = np.zeros(n)
    for word in range(n):
        without = np.flatnonzero(~kept[:, word])
        weights = [1 / (n * comb(n - 1, size)) for size in kept[without].sum(-1).tolist()]
        values[word] = (v[without + 2**word] - v[without]) @ weights
    return np.sign(v[-1]) * values


def _by_shap(peer: Peer, texts: Sequence[str]) -> Scores:
    masker = shap.maskers.Text(peer.tokenizer, collapse_mask_token=False)
    found = shap.Explainer(lambda texts: _margins(peer, peer.encode(list(map(str, texts)))), masker)(
        texts, silent=True
    )
    return [
        np.sign(base + values.sum()) * values[1:-1]
        for base, values in zip(found.base_values, found.values, strict=True)
    ]


def _error(found: Scores, exact: Scores) -> float:
    return float(
        np.mean([np.linalg.norm(a - b) / np.linalg.norm(b) for a, b in zip(found, exact, strict=True)])
    )
