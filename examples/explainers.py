"""SHAP, LIME and Captum beside tokenproof's own methods, on a fine-tuned MiniLM. It prints a table."""

from typing import Any

import numpy as np
import shap
import torch
from captum.attr import LayerIntegratedGradients
from lime.lime_text import LimeTextExplainer
from reviews import CLASSES, read

import tokenproof

OURS = ["gae", "lrp", "attnlrp", "shapley", "lime-style"]

rows = [{"text": text, "label": CLASSES[label]} for text, label in zip(*read("train", 4000), strict=True)]
trained = tokenproof.train("sentence-transformers/all-MiniLM-L6-v2", rows, epochs=1, lr=1e-4)
model, tokenizer = trained.model.eval(), trained.tokenizer


def log_odds(logits: torch.Tensor) -> torch.Tensor:
    """Of each of two classes. An audit grades an explanation by the decision, which a logit is not."""
    return logits - logits.flip(-1)


@torch.no_grad()
def predict(texts: Any) -> np.ndarray:
    batch = tokenizer(list(map(str, texts)), padding=True, return_tensors="pt")
    return log_odds(model(**batch).logits).numpy()


def by_shap(texts: list[str], targets: list[str]) -> Any:
    explainer = shap.Explainer(predict, shap.maskers.Text(tokenizer), output_names=CLASSES)
    return tokenproof.from_shap(explainer(texts, silent=True), texts, targets)


def by_lime(texts: list[str], targets: list[str]) -> Any:
    explain = LimeTextExplainer(class_names=CLASSES, random_state=0).explain_instance
    found = [explain(text, predict, labels=(0, 1), num_samples=500) for text in texts]
    return tokenproof.from_lime(found, targets)


def by_captum(texts: list[str], targets: list[str]) -> Any:
    ig = LayerIntegratedGradients(lambda ids: log_odds(model(ids).logits), model.get_input_embeddings())
    spans = []
    for text, target in zip(texts, targets, strict=True):
        row = tokenizer(text, return_offsets_mapping=True, return_tensors="pt")
        baseline = row.input_ids.masked_fill(row.offset_mapping[..., 1] > 0, tokenizer.pad_token_id)
        attributions = ig.attribute(row.input_ids, baseline, target=CLASSES.index(target))
        spans += tokenproof.from_captum(attributions, row.offset_mapping)
    return spans


texts, _ = read("dev", 150)
explainers = {"SHAP": by_shap, "LIME": by_lime, "Captum IG": by_captum}
found = tokenproof.audit((model, tokenizer), texts, method=OURS, explainers=explainers)

print("| Method | Verdict | Misled |\n|---|---|---|")
for name, method in found.methods.items():
    share, low, high = method.misled.share, method.misled.low, method.misled.high
    print(f"| {name} | {method.verdict} | {share:.0%} ({low:.0%} to {high:.0%}) |")
print(f"{method.misled.texts} of {found.rows} texts were graded.")
