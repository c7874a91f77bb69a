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
from captum.attr import FeatureAblation, InputXGradient, IntegratedGradients, Saliency
from torch import Tensor

from tokenproof._attribution.engine import engine_row
from tokenproof._attribution.options import Scored
from tokenproof._models.encoded import Row
from tokenproof._models.networks.hardware import pass_tokens
from tokenproof._models.networks.network import ZEROED
from tokenproof._perturb.reader import Reader
from tokenproof._probing.corpus import Corpus

Scores = list[np.ndarray]


@dataclass(frozen=True)
class Peer:
    model: Any
    tokenizer: Any

    def encode(self, texts: Sequence[str]) -> Any:
        return self.tokenizer(
            list(texts), padding=True, truncation=True, return_token_type_ids=False, return_tensors="pt"
        ).to(self.model.device)

    def in_file_order(self, texts: Sequence[str]) -> list[list[int]]:
        return [list(range(len(texts))[start : start + 32]) for start in range(0, len(texts), 32)]

    def by_length(self, texts: Sequence[str]) -> list[list[int]]:
        """No more tokens than our own passes hold. On a CPU, more than 32 rows would only add padding."""
        lengths = list(map(len, self.tokenizer(list(texts), truncation=True)["input_ids"]))
        left, batches = sorted(range(len(texts)), key=lambda i: -lengths[i]), []
        while left:
            size = min(
                32 if self.model.device.type == "cpu" else len(texts),
                pass_tokens(self.model.device) // lengths[left[0]],
            )
            batches.append(left[:size])
            left = left[size:]
        return batches

    def gradient(self, method: str, texts: Sequence[str], batching: Callable[..., list[list[int]]]) -> Scores:
        def top_logit(e: Tensor, mask: Tensor) -> Tensor:  # saves a pass for the prediction
            return self.model(inputs_embeds=e, attention_mask=mask).logits.amax(-1)

        explainer, scores = {"saliency": Saliency, "grad-x-input": InputXGradient}[method](top_logit), {}
        for chosen in batching(texts):
            batch = self.encode([texts[i] for i in chosen])
            e, mask = self._embed(batch["input_ids"]), batch["attention_mask"]
            found = explainer.attribute(e, additional_forward_args=mask).sum(-1).detach()
            scores |= {
                i: scores[real].cpu().numpy()
                for i, scores, real in zip(chosen, found, mask.bool(), strict=True)
            }
        return [scores[i] for i in range(len(texts))]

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
        def log_odds(words: Tensor, ids: Tensor, target: int) -> Tensor:
            z = self.model(torch.cat([ids[:, :1], words, ids[:, -1:]], 1)).logits
            return z[:, target] - z[:, 1 - target]

        explainer, scores = FeatureAblation(log_odds), []
        for text in texts:
            ids = self.encode([text])["input_ids"]
            found = explainer.attribute(
                ids[:, 1:-1],
                baselines=self.tokenizer.mask_token_id,
                additional_forward_args=(ids, self._predicted(ids)),
                perturbations_per_eval=pass_tokens(self.model.device) // ids.shape[1],
            )
            scores.append(np.pad(found[0].cpu().numpy(), 1))
        return scores

    def textbook_gae(self, texts: Sequence[str]) -> Scores:
        """One text at a time. The model must have eager attention."""
        batches = (self.encode([text]) for text in texts)
        return [self._gae(batch, None)[0].detach().cpu().numpy() for batch in batches]

    def textbook_rank_loss(self, batch: Any, labels: Tensor, order: int = 1) -> Tensor:
        """The loss that raises the first token's GAE score."""
        h, others = self._gae(batch, labels, order), batch["attention_mask"].clone()
        others[:, 1] = 0
        return ((0.5 - (h[:, 1:2] - h)).relu() * others).sum() / others.sum()

    def textbook_training(self, texts: Sequence[str], labels: Tensor, lr: float) -> None:
        optimiser = torch.optim.AdamW(self.model.parameters(), lr)
        for chosen in self.in_file_order(texts):
            batch, gold = self.encode([texts[i] for i in chosen]), labels[chosen].to(self.model.device)
            (self.model(**batch, labels=gold).loss + self.textbook_rank_loss(batch, gold)).backward()
            torch.nn.utils.clip_grad_norm_(self.model.parameters(), 1)
            optimiser.step()
            optimiser.zero_grad()

    def _gae(self, batch: Any, labels: Tensor | None, order: int = 1) -> Tensor:
        output = self.model(**batch, output_attentions=True)
        f = output.logits.amax(-1) if labels is None else output.logits.gather(1, labels[:, None])
        R = identity = torch.eye(batch["input_ids"].shape[1], device=f.device)
        gradients = torch.autograd.grad(
            f.sum(), output.attentions, retain_graph=True, create_graph=order == 2
        )
        for A, dA in zip(output.attentions, gradients, strict=True):
            R = R + (A * dA).relu().mean(1) @ R
        return (R - identity)[:, 0]

    def _embed(self, ids: Tensor) -> Tensor:
        return self.model.get_input_embeddings()(ids).detach().requires_grad_()

    @torch.no_grad()
    def _predicted(self, ids: Tensor) -> int:
        return int(self.model(ids).logits.argmax())


@dataclass(frozen=True)
class CaptumReader(Reader):
    """Our search's reader, but on Captum's saliency and one candidate at a time."""

    peer: Peer

    def _score(self, corpus: Corpus, zeroed: Any) -> list[Scored]:
        classes, zeroed = corpus.explained, zeroed or [None] * len(corpus.rows)
        rows = [engine_row(row, zeroed=tokens) for row, tokens in zip(corpus.rows, zeroed, strict=True)]
        return [self._one(row, None if classes is None else classes[i]) for i, row in enumerate(rows)]

    def _one(self, row: Row, classes: np.ndarray | None) -> Scored:
        ids, seen = torch.tensor([row["input_ids"]], device=self.peer.model.device), []
        if classes is None:
            classes = np.eye(2, dtype=np.float32)[self.peer._predicted(ids)]
        e = self.peer._embed(ids)
        if ZEROED in row:
            e = e.masked_fill(torch.tensor(row[ZEROED], device=e.device)[:, None], 0)

        def logits(e: Tensor) -> Tensor:  # kept for the prediction filter, which then needs no pass
            seen.append(self.peer.model(inputs_embeds=e).logits)
            return seen[0]

        scores = Saliency(logits).attribute(e, target=int(classes.argmax()))[0].sum(-1)
        return Scored(seen[0][0].detach().cpu().numpy(), classes, {"saliency": scores.cpu().numpy()}, {})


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
