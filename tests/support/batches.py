import torch

from support import tiny
from tokenproof._models.networks.network import Network
from tokenproof._training.objective import collate


def rows_of(tokenizer, texts):
    """Training rows whose targets are each text's first and third tokens."""
    rows = []
    for number, text in enumerate(texts):
        row = dict(tokenizer(text, return_special_tokens_mask=True))
        own = [i for i, special in enumerate(row["special_tokens_mask"]) if not special]
        target_mask = [int(i in own[:3:2]) for i in range(len(row["input_ids"]))]
        rows.append({**row, "target_mask": target_mask, "label": number % 2})
    return rows


def batch_of(model, tokenizer, texts=tiny.TEXTS) -> dict[str, torch.Tensor]:
    return collate(Network.of(model), rows_of(tokenizer, texts))
