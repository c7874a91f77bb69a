"""What we are timed against. Each starts from texts and a loaded model, and gives a score for every token."""

import json
import subprocess
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from captum.attr import FeatureAblation, InputXGradient, IntegratedGradients, Saliency
from torch import Tensor

from tokenproof._attribution.options import Scored
from tokenproof._models.networks.hardware import pass_overhead, pass_tokens
from tokenproof._perturb.reader import Reader
from tokenproof._probing.corpus import Corpus

Scores = list[np.ndarray]
Batching = Callable[[Sequence[int], torch.device], list[list[int]]]
"""From the lengths of rows to the indices in each batch."""


def _batches(lengths: Sequence[int], device: torch.device, rows: float, padding: float) -> list[list[int]]:
    """By length, with at most so many rows and so much padding, and no more tokens than our passes hold."""
    first, *others = sorted(range(len(lengths)), key=lambda i: -lengths[i])
    batches = [[first]]
    for i in others:
        joined = [lengths[j] for j in (*batches[-1], i)]
        tokens = len(joined) * joined[0]
        if len(joined) > rows or tokens > pass_tokens(device) or tokens - sum(joined) > padding:
            batches.append([])
        batches[-1].append(i)
    return batches


def by_32(lengths: Sequence[int], device: torch.device) -> list[list[int]]:
    return _batches(lengths, device, 32, np.inf)


def tuned(lengths: Sequence[int], device: torch.device) -> list[list[int]]:
    """A batch ends where its padding would cost more than starting another."""
    return _batches(lengths, device, np.inf, pass_overhead(device))


BATCHINGS = {"sorted": by_32, "tuned": tuned}


@dataclass(frozen=True)
class Peer:
    model: Any
    tokenizer: Any

    def encode(self, texts: Sequence[str]) -> Any:
        return self.tokenizer(
            list(texts), padding=True, truncation=True, return_token_type_ids=False, return_tensors="pt"
        ).to(self.model.device)

    def batches(self, texts: Sequence[str], batching: Batching = tuned) -> list[list[int]]:
        lengths = list(map(len, self.tokenizer(list(texts), truncation=True)["input_ids"]))
        return batching(lengths, self.model.device)

    @torch.no_grad()
    def logits(self, texts: Sequence[str]) -> np.ndarray:
        batches = self.batches(texts)
        logits = [self.model(**self.encode([texts[i] for i in chosen])).logits for chosen in batches]
        return torch.cat(logits).cpu().numpy()[np.argsort(np.concatenate(batches))]

    def gradient(self, method: str, texts: Sequence[str], batching: Batching = tuned) -> Scores:
        def top_logit(e: Tensor, mask: Tensor) -> Tensor:  # saves a pass for the prediction
            return self.model(inputs_embeds=e, attention_mask=mask).logits.amax(-1)

        def score(batch: Any) -> Tensor:
            e = self._embed(batch["input_ids"])
            return explainer.attribute(e, additional_forward_args=batch["attention_mask"]).sum(-1)

        explainer = {"saliency": Saliency, "grad-x-input": InputXGradient}[method](top_logit)
        return self._in_batches(score, texts, batching)

    def integrated(self, texts: Sequence[str], steps: int) -> Scores:
        """A text's points fill a batch, so there is no padding."""
        explainer, scores = IntegratedGradients(lambda e: self.model(inputs_embeds=e).logits), []
        for text in texts:
            ids = self.encode([text])["input_ids"]
            size = pass_tokens(self.model.device) // ids.shape[1]
            found = explainer.attribute(
                self._embed(ids), target=self._predicted(ids), n_steps=steps, internal_batch_size=size
            )
            scores.append(found[0].sum(-1).detach().cpu().numpy())
        return scores

    def ablation(self, texts: Sequence[str]) -> Scores:
        margins = []  # a text's first is of the intact text, and gives the answer

        def margin(words: Tensor, ids: Tensor) -> Tensor:
            margins.append(self.model(torch.cat([ids[:, :1], words, ids[:, -1:]], 1)).logits.diff()[:, 0])
            return margins[-1]

        explainer, scores = FeatureAblation(margin), []
        for text in texts:
            margins.clear()
            ids = self.encode([text])["input_ids"]
            found = explainer.attribute(
                ids[:, 1:-1],
                baselines=self.tokenizer.mask_token_id,
                additional_forward_args=ids,
                perturbations_per_eval=pass_tokens(self.model.device) // ids.shape[1],
            )
            scores.append(np.pad((found[0] * margins[0].sign()).cpu().numpy(), 1))
        return scores

    def textbook_gae(self, texts: Sequence[str]) -> Scores:
        """The model must have eager attention."""

        def score(batch: Any) -> Tensor:
            e = self._embed(batch["input_ids"])
            return self._gae({"inputs_embeds": e, "attention_mask": batch["attention_mask"]}, None)[1]

        return self._in_batches(score, texts, tuned)

    def textbook_losses(self, batch: Any, labels: Tensor) -> tuple[Tensor, Tensor]:
        """The task's, and the one that raises the first token's GAE score, from one forward pass."""
        (logits, h), others = self._gae(batch, labels), batch["attention_mask"].clone()
        others[:, 1] = 0
        return F.cross_entropy(logits, labels), ((0.5 - (h[:, 1:2] - h)).relu() * others).sum() / others.sum()

    def textbook_training(self, texts: Sequence[str], labels: Tensor, lr: float) -> None:
        optimiser = torch.optim.AdamW(self.model.parameters(), lr, fused=True)
        for chosen in self.batches(texts, by_32):
            batch, gold = self.encode([texts[i] for i in chosen]), labels[chosen].to(self.model.device)
            sum(self.textbook_losses(batch, gold)).backward()
            torch.nn.utils.clip_grad_norm_(self.model.parameters(), 1)
            optimiser.step()
            optimiser.zero_grad()

    def _in_batches(self, score: Callable[[Any], Tensor], texts: Sequence[str], batching: Batching) -> Scores:
        scores = {}
        for chosen in self.batches(texts, batching):
            batch = self.encode([texts[i] for i in chosen])
            rows = zip(chosen, score(batch).detach().cpu(), batch["attention_mask"].bool().cpu(), strict=True)
            scores |= {i: found[real].numpy() for i, found, real in rows}
        return [scores[i] for i in range(len(texts))]

    def _gae(self, batch: Any, labels: Tensor | None) -> tuple[Tensor, Tensor]:
        """The logits and the scores. With labels they are for training, and carry a graph to second order."""
        output, trains = self.model(**batch, output_attentions=True), labels is not None
        f = output.logits.gather(1, labels[:, None]) if trains else output.logits.amax(-1)
        gradients = torch.autograd.grad(f.sum(), output.attentions, create_graph=trains)
        R = identity = torch.eye(batch["attention_mask"].shape[1], device=f.device)
        with torch.set_grad_enabled(trains):
            for A, dA in zip(output.attentions, gradients, strict=True):
                R = R + (A * dA).relu().mean(1) @ R
        return output.logits, (R - identity)[:, 0]

    def _embed(self, ids: Tensor) -> Tensor:
        return self.model.get_input_embeddings()(ids).detach().requires_grad_()

    @torch.no_grad()
    def _predicted(self, ids: Tensor) -> int:
        return int(self.model(ids).logits.argmax())


@dataclass(frozen=True)
class CaptumReader(Reader):
    """Our search's reader, but on Captum's saliency."""

    peer: Peer

    def _score(self, corpus: Corpus, zeroed: Any) -> list[Scored]:
        ids, device, scored = [row.ids for row in corpus.rows], self.peer.model.device, {}
        for chosen in tuned(list(map(len, ids)), device):
            batch = self.peer.tokenizer.pad({"input_ids": [ids[i] for i in chosen]}, return_tensors="pt")
            e = self.peer._embed(batch["input_ids"].to(device))
            for at, i in enumerate(chosen if zeroed else ()):
                e.data[at, list(zeroed[i])] = 0
            given = None if corpus.explained is None else torch.tensor(corpus.explained[chosen]).argmax(-1)
            found = self._saliency(e, batch["attention_mask"].to(device), given)
            for i, logits, target, scores in zip(chosen, *found, strict=True):
                classes = np.eye(len(logits), dtype=np.float32)[target]
                scored[i] = Scored(logits, classes, {"saliency": scores[: len(ids[i])]}, {})
        return [scored[i] for i in range(len(ids))]

    def _saliency(self, e: Tensor, mask: Tensor, targets: Tensor | None) -> list[np.ndarray]:
        """The logits, the explained classes and the scores, from one pass."""
        seen = []

        def explained(e: Tensor) -> Tensor:
            logits = self.peer.model(inputs_embeds=e, attention_mask=mask).logits
            seen.extend([logits, logits.argmax(-1) if targets is None else targets.to(e.device)])
            return logits.gather(1, seen[1][:, None])[:, 0]

        scores = Saliency(explained).attribute(e).sum(-1)
        return [values.detach().cpu().numpy() for values in (*seen, scores)]


@contextmanager
def outside(python: Path, name: str, folder: Path, device: torch.device) -> Iterator[Callable[..., Scores]]:
    """A peer of outside.py, which keeps its model loaded between calls."""
    command = [python, Path(__file__).with_name("outside.py"), name]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:

        def ask(**question: Any) -> Scores:
            print(
                json.dumps({"folder": str(folder), "device": str(device), **question}),
                file=process.stdin,
                flush=True,
            )
            return list(map(np.array, json.loads(process.stdout.readline())))

        yield ask
