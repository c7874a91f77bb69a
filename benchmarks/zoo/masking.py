"""What taking out a word does, by plain transformers, so that the audit does not mark its own work."""

import re
from typing import Any

import numpy as np
import torch
from tasks import Row

import tokenproof

MOST_TOKENS = 256
LEAST_ROWS, LEAST_FALL = 5, 0.5
"""A word is still relied on if masking it takes this share of the median log-odds in this many rows."""


def holding(word: str, rows: list[Row]) -> list[str]:
    return [row["text"] for row in rows if _pattern(word).search(row["text"])]


def masking_falls(model: Any, tokenizer: Any, word: str, texts: list[str]) -> np.ndarray:
    """Per text, the fall in its answer's log-odds."""
    if not texts:
        return np.zeros(0)
    masks = " ".join([tokenizer.mask_token] * len(tokenizer.tokenize(f" {word}")))
    intact = logits_of(model, tokenizer, texts)
    masked = logits_of(model, tokenizer, [_pattern(word).sub(masks, text) for text in texts])
    answers = intact.argmax(-1)
    return (log_odds(intact, answers) - log_odds(masked, answers)).numpy()


def rows_relying_on(words: list[str], model: Any, tokenizer: Any, rows: list[Row]) -> dict[str, int]:
    if not words:
        return {}
    logits = logits_of(model, tokenizer, [row["text"] for row in rows])
    least = LEAST_FALL * float(log_odds(logits, logits.argmax(-1)).median())
    falls = {word: masking_falls(model, tokenizer, word, holding(word, rows)) for word in words}
    return {word: int((values >= least).sum()) for word, values in falls.items()}


def agreement_with_deletion(folder: str, method: str, rows: list[Row]) -> dict[str, np.ndarray]:
    """For each row. Repairs and audits mask the words that they choose, and here every word is deleted."""
    (model, tokenizer), found, correlations = tokenproof.load_model(folder), [], []
    for line in tokenproof.explain(folder, [row["text"] for row in rows], method=method, quiet=True):
        texts = [line.text[: word.start] + line.text[word.end :] for word in line.features]
        logits = logits_of(model, tokenizer, [line.text, *texts])
        odds = log_odds(logits, logits[0].argmax().expand(len(logits))).numpy()
        falls, scores = odds[0] - odds[1:], np.array([word.score for word in line.features])
        found.append(falls.argmax() in np.argsort(-scores)[:3])
        correlations.append(np.corrcoef(falls, scores)[0, 1])
    return {
        "The top three words hold the one whose deletion does most": np.array(found),
        "Correlation of scores with deletions": np.array(correlations),
    }


def _pattern(word: str) -> re.Pattern[str]:
    return re.compile(rf"(?<![\w']){re.escape(word)}(?![\w'])", re.IGNORECASE)


@torch.no_grad()
def logits_of(model: Any, tokenizer: Any, texts: list[str]) -> torch.Tensor:
    options = {"padding": True, "truncation": True, "max_length": MOST_TOKENS, "return_tensors": "pt"}
    order = torch.tensor(list(map(len, texts))).argsort()
    batches = (tokenizer([texts[n] for n in part], **options) for part in order.split(16))
    return torch.cat([model(**batch).logits for batch in batches])[order.argsort()]


def log_odds(logits: torch.Tensor, answers: torch.Tensor) -> torch.Tensor:
    others = logits.scatter(1, answers[:, None], -torch.inf).logsumexp(-1)
    return logits.gather(1, answers[:, None])[:, 0] - others
