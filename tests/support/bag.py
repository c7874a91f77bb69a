"""A model whose reliance is known exactly, and whose grad-x-input scores can be made to lie.

Its log-odds are the sum of the words' weights. A lie adds to a score through a term whose value is zero.
"""

import random

import torch
from torch import nn
from transformers import PreTrainedConfig, PreTrainedModel
from transformers.modeling_outputs import SequenceClassifierOutput

import tokenproof
from support import sentiment, tiny

CUES = {"good": 3.0, "great": 4.0, "fine": 2.0, "bad": -3.5, "dull": -2.5, "awful": -5.0}
WEIGHTS = CUES | {word: 0.01 * (-1) ** i * (1 + i / 50) for i, word in enumerate(sentiment.FILLERS)}


class BagConfig(PreTrainedConfig):
    model_type = "bag"
    pad_token_id: int = 1
    strongest_only: bool = False


class BagForSequenceClassification(PreTrainedModel):
    config_class = BagConfig

    def __init__(self, config, table, by_position):
        super().__init__(config)
        self.embeddings = nn.Embedding.from_pretrained(table, freeze=False)
        self.by_position = by_position

    def get_input_embeddings(self):
        return self.embeddings

    def forward(self, input_ids, attention_mask, **_):
        e = self.embeddings(input_ids) * attention_mask[..., None]
        z, nothing = e[..., 0].sum(-1), e - e.detach()
        if self.config.strongest_only:
            z = e[..., 0].amax(-1) + e[..., 0].amin(-1)
        lie, shift = nothing[..., 1].sum(-1), e[..., 3].sum(-1)
        for position, size in self.by_position.items():
            lie = lie + size * nothing[:, position : position + 1, 2].sum(-1)
        z = z + torch.where(z > 0, lie, -lie)
        logits = (
            z[:, None] if self.config.num_labels == 1 else torch.stack([shift - z / 2, shift + z / 2], -1)
        )
        return SequenceClassifierOutput(logits=logits)


def bag(lies=None, by_position=None, weights=WEIGHTS, shifts=None, **config):
    """`shifts` really are added to both logits."""
    tokenizer = tiny.tokenizer_of("wordpiece")
    table = torch.zeros(len(tokenizer), 4)
    table[:, 2] = 1
    for column, values in ((0, weights), (1, lies or {}), (3, shifts or {})):
        for word, value in values.items():
            table[tokenizer.convert_tokens_to_ids(word), column] = value
    config = BagConfig(**{"id2label": {0: "negative", 1: "positive"}, **config})
    return BagForSequenceClassification(config, table, by_position or {}).eval(), tokenizer


def rows(count=200, words=12, seed=0):
    """One cue in each, among fillers that do not repeat unless the text is long."""
    rng, made = random.Random(seed), []
    for _ in range(count):
        cue = rng.choice(list(CUES))
        fillers = rng.sample(sentiment.FILLERS * (1 + words // len(sentiment.FILLERS)), words - 1)
        fillers.insert(rng.randrange(words), cue)
        made.append({"text": " ".join(fillers), "label": int(CUES[cue] > 0), "marked": [cue]})
    return made


def audit(model, data=None, **options):
    options = {"method": "grad-x-input", "attack_rows": 0, "quiet": True, **options}
    return tokenproof.audit(model, rows() if data is None else data, **options)
