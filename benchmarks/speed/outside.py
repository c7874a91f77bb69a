"""Peers that need transformers 4. It runs in their environment, and answers one JSON line with another."""

import json
import sys
from functools import cache
from unittest.mock import MagicMock

import torch
import transformers
from transformers.models.bert import modeling_bert


@cache
def load(folder: str, device: str) -> tuple:
    model = transformers.AutoModelForSequenceClassification.from_pretrained(
        folder, attn_implementation="sdpa"
    )
    tokenizer = transformers.BertTokenizerFast.from_pretrained(folder)
    return model.to(device).eval().requires_grad_(False), tokenizer


@cache
def patch_bert() -> None:
    for name in ("torchvision", "torchvision.models"):  # LXT imports them for its vision models alone
        sys.modules[name] = MagicMock()
    from lxt.efficient import monkey_patch

    monkey_patch(modeling_bert)


def lxt(folder: str, device: str, texts: list[str], batches: list[list[int]]) -> list[list[float]]:
    """It patches BERT's classes for good, so this process can serve no other peer."""
    patch_bert()
    model, tokenizer = load(folder, device)
    scores = {}
    for chosen in batches:
        batch = tokenizer([texts[i] for i in chosen], padding=True, truncation=True, return_tensors="pt").to(
            device
        )
        e = model.get_input_embeddings()(batch["input_ids"]).requires_grad_()
        model(inputs_embeds=e, attention_mask=batch["attention_mask"]).logits.amax(-1).sum().backward()
        for i, row_scores, real in zip(
            chosen, (e * e.grad).sum(-1), batch["attention_mask"].bool(), strict=True
        ):
            scores[i] = row_scores[real].tolist()
    return [scores[i] for i in range(len(texts))]


def interpret(folder: str, device: str, texts: list[str], steps: int) -> list[list[float]]:
    from transformers_interpret import SequenceClassificationExplainer

    class OnLogits(SequenceClassificationExplainer):
        """It explains a probability, which could not be compared with the others."""

        def _forward(self, *inputs: torch.Tensor) -> torch.Tensor:
            return self._get_preds(*inputs)[0][:, self.selected_index]

        def _make_input_reference_token_type_pair(self, ids: torch.Tensor, *_: int) -> list[torch.Tensor]:
            """It puts a single text's [SEP] in the second segment, and so explains another input."""
            return [torch.zeros_like(ids)] * 2

    explainer, scores = OnLogits(*load(folder, device)), []
    for text in texts:
        explainer(text, n_steps=steps)
        scores.append(explainer.attributions._attributions.sum(-1)[0].tolist())
    return scores


if __name__ == "__main__":
    answers, sys.stdout = sys.stdout, sys.stderr
    peer = {"lxt": lxt, "interpret": interpret}[sys.argv[1]]
    for line in sys.stdin:
        print(json.dumps(peer(**json.loads(line))), file=answers, flush=True)
