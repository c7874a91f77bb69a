"""The pretrained models that propose words and judge rewordings. None of them is the model under test."""

import math
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from typing import Any, Generic, TypeVar

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence
from transformers import AutoModel, AutoModelForCausalLM, AutoModelForSequenceClassification

from tokenproof._base.errors import InputError, flag, listing
from tokenproof._models.encoded import Row
from tokenproof._models.networks.hardware import fast_products
from tokenproof._models.networks.loading import load_pretrained, load_tokenizer
from tokenproof._models.networks.memory import moved
from tokenproof._perturb.settings import PerturbSettings

K = TypeVar("K", bound=Hashable)
V = TypeVar("V")

_MOST_TOKENS = 256
_PASS_TOKENS = 768
_REMEMBERED = 50_000


class LanguageModel:
    def __init__(self, auto_class: Any, option: str, settings: PerturbSettings, device: torch.device) -> None:
        """`option` is the one that names the model."""
        name, named_by = getattr(settings, option), getattr(flag, option)
        try:
            model, missing = load_pretrained(auto_class, name)
            self.tokenizer = load_tokenizer(name)
        except InputError as error:
            raise InputError(f"{error} {named_by} names another.") from error
        if missing := [key for key in missing if "pooler" not in key]:
            raise InputError(
                f"{name} is not the kind of model that {named_by} takes: it lacks {listing(missing, 2)}."
            )
        self.model = moved(model, device).eval().requires_grad_(False)

    def encode(self, *segments: Sequence[str], **options: Any) -> Any:
        positions = getattr(self.model.config, "max_position_embeddings", math.inf) - 2
        return self.tokenizer(
            *map(list, segments),
            truncation=True,
            max_length=min(_MOST_TOKENS, positions),
            split_special_tokens=True,
            **options,
        )

    def run(self, rows: Sequence[Row], read: Callable[[dict[str, Tensor]], Tensor]) -> list[Tensor]:
        """`read` turns a padded batch into one result per row. Rows of like length share a pass."""
        results: dict[int, Tensor] = {}
        for chosen in _passes([len(row["input_ids"]) for row in rows]):
            batch = {
                name: pad_sequence([torch.tensor(rows[i][name]) for i in chosen], batch_first=True)
                for name in rows[0]
            }
            with fast_products(self.model.device):
                found = read({name: values.to(self.model.device) for name, values in batch.items()})
            results.update(zip(chosen, found.cpu(), strict=True))
        return [results[i] for i in range(len(rows))]


class Remembered(Generic[K, V]):
    """A function of many items at once, which computes each only once."""

    def __init__(self, compute: Callable[[list[K]], Sequence[V]]) -> None:
        self._compute = compute
        self._known: dict[K, V] = {}

    def __call__(self, items: Sequence[K]) -> list[V]:
        if len(self._known) > _REMEMBERED:
            self._known.clear()
        if new := [item for item in dict.fromkeys(items) if item not in self._known]:
            self._known.update(zip(new, self._compute(new), strict=True))
        return [self._known[item] for item in items]


class SentenceEncoder(LanguageModel):
    def __init__(self, settings: PerturbSettings, device: torch.device) -> None:
        super().__init__(AutoModel, "encoder", settings, device)
        self._vectors = Remembered(self._embed)

    def similarities(self, pairs: Sequence[tuple[str, str]]) -> list[float]:
        """The cosine of each pair."""
        vectors = self._vectors([text for pair in pairs for text in pair])
        return [min(1.0, float(a @ b)) for a, b in zip(vectors[::2], vectors[1::2], strict=True)]

    def mean_similarities(self, texts: Sequence[Sequence[tuple[str, str]]]) -> list[float]:
        """For each text, over its passages before and after, weighed by their length."""
        self.similarities([pair for pairs in texts for pair in pairs])  # in few passes, and remembered
        return [
            float(np.average(self.similarities(pairs), weights=[len(old) for old, _ in pairs]))
            for pairs in texts
        ]

    def _embed(self, texts: list[str]) -> list[Tensor]:
        return self.run(rows_of(self.encode(texts)), self._mean_state)

    def _mean_state(self, batch: dict[str, Tensor]) -> Tensor:
        states = self.model(**batch).last_hidden_state
        return F.normalize((states * batch["attention_mask"][..., None]).sum(1), dim=-1)


class NliModel(LanguageModel):
    def __init__(self, settings: PerturbSettings, device: torch.device) -> None:
        super().__init__(AutoModelForSequenceClassification, "nli_model", settings, device)
        labels = {label.casefold(): int(i) for i, label in self.model.config.id2label.items()}
        if "entailment" not in labels:
            raise InputError(
                f"{settings.nli_model} has no label 'entailment'. "
                f"Pass {flag.nli_model} with a model that has."
            )
        self._label = labels["entailment"]
        self.probabilities = Remembered(self._probabilities)
        """For each (premise, hypothesis), the probability that the second follows from the first."""

    def _probabilities(self, pairs: list[tuple[str, str]]) -> list[float]:
        rows = rows_of(self.encode(*zip(*pairs, strict=True)))
        found = self.run(rows, lambda batch: self.model(**batch).logits.softmax(-1)[:, self._label])
        return list(map(float, found))


class Perplexity(LanguageModel):
    def __init__(self, settings: PerturbSettings, device: torch.device) -> None:
        super().__init__(AutoModelForCausalLM, "language_model", settings, device)
        if self.tokenizer.bos_token_id is None:
            raise InputError(
                f"{settings.language_model} has no token that starts a text. "
                f"Pass a {flag.language_model} like GPT-2."
            )
        self._losses = Remembered(self._passage_losses)

    def of(self, texts: Sequence[Sequence[str]]) -> list[float]:
        """Each text is a list of passages, and each passage is read from a fresh start."""
        losses = iter(self._losses([passage for passages in texts for passage in passages]))
        totals = [sum((next(losses) for _ in passages), torch.zeros(2)) for passages in texts]
        return [math.exp(loss / max(1, tokens)) for loss, tokens in totals]

    def rises(self, texts: Sequence[Sequence[tuple[str, str]]]) -> list[float]:
        """For each text, the relative rise from its passages before to those after."""
        before, after = (self.of([[pair[side] for pair in pairs] for pairs in texts]) for side in (0, 1))
        return [new / old - 1 for old, new in zip(before, after, strict=True)]

    def _passage_losses(self, passages: list[str]) -> list[Tensor]:
        texts = self.encode(passages, add_special_tokens=False)["input_ids"]
        start = self.tokenizer.bos_token_id
        rows = [{"input_ids": [start, *ids], "attention_mask": [1] * (len(ids) + 1)} for ids in texts]
        return self.run(rows, self._loss_and_tokens)

    def _loss_and_tokens(self, batch: dict[str, Tensor]) -> Tensor:
        logits = self.model(**batch, use_cache=False).logits
        following, real = batch["input_ids"][:, 1:], batch["attention_mask"][:, 1:]
        losses = logits.logsumexp(-1)[:, :-1] - logits.gather(-1, following[..., None])[..., 0]
        return torch.stack([(losses * real).sum(-1), real.sum(-1)], -1)


def rows_of(encoding: Mapping[str, Any]) -> list[dict[str, list[int]]]:
    names = [name for name in ("input_ids", "attention_mask", "token_type_ids") if name in encoding]
    return [{name: encoding[name][i] for name in names} for i in range(len(encoding["input_ids"]))]


def _passes(lengths: Sequence[int]) -> Iterator[list[int]]:
    order = sorted(range(len(lengths)), key=lambda i: -lengths[i])
    while order:
        size = max(1, _PASS_TOKENS // lengths[order[0]])
        yield order[:size]
        order = order[size:]
