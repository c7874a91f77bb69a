"""The network that "Beyond Fooling" calls BERT: BERT's embedding block under attention-only blocks.

The blocks have no feed-forward layer, no 1/√d scaling, and no learned scale or shift in their norms.
"""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from transformers import AutoConfig, AutoModelForSequenceClassification, BertConfig, PreTrainedModel
from transformers.modeling_outputs import BaseModelOutput, SequenceClassifierOutput
from transformers.models.bert.modeling_bert import BertEmbeddings

from tokenproof._models.head import Head

NAME = "attention-only"
BLOCKS = 3

_LEVELS = 2**16


class AttentionOnlyConfig(BertConfig):
    model_type = NAME


def config_over(bert: Any) -> AttentionOnlyConfig:
    """The sizes of the BERT whose configuration this is, at this network's depth."""
    fields = {**bert.to_dict(), "num_hidden_layers": BLOCKS}
    del fields["model_type"]
    return AttentionOnlyConfig(**fields)


class QuickDropout(nn.Dropout):
    """On a CPU, torch's masks take a tenth of a small network's training step.

    Here sixteen random bits decide each entry. Torch's generator seeds them, so its seed and its state hold.
    """

    def forward(self, input: Tensor) -> Tensor:
        if not (self.training and input.is_cpu and 0 < self.p < 1):
            return super().forward(input)
        generator = np.random.SFC64(int(torch.randint(2**62, ())))
        draws = generator.random_raw(input.numel() // 4 + 1).view(np.uint16)[: input.numel()]
        is_kept = torch.from_numpy((draws >= round(self.p * _LEVELS)).view(np.uint8))
        return input * is_kept.view(input.shape).to(input.dtype).div_(1 - self.p)


class AttentionBlock(nn.Module):
    def __init__(self, config: AttentionOnlyConfig) -> None:
        super().__init__()
        width = config.hidden_size
        self.heads = config.num_attention_heads
        self.query, self.key, self.value, self.output = (nn.Linear(width, width) for _ in range(4))
        self.norm = nn.LayerNorm(width, eps=config.layer_norm_eps, elementwise_affine=False)
        self.dropout = QuickDropout(config.hidden_dropout_prob)

    def forward(self, h: Tensor, real: Tensor) -> Tensor:
        Q, K, V = (
            project(h).unflatten(-1, (self.heads, -1)).transpose(1, 2)
            for project in (self.query, self.key, self.value)
        )
        scores = torch.matmul(Q, K.mT).masked_fill(~real[:, None, None, :], -torch.inf)
        context = torch.matmul(self.dropout(nn.functional.softmax(scores, dim=-1)), V)
        return self.norm(h + self.dropout(self.output(context.transpose(1, 2).flatten(2))))


class AttentionBlocks(nn.ModuleList):
    """One call for all of them, as transformers' encoders have, so that packed layers can stand in."""

    def forward(self, h: Any, real: Tensor) -> BaseModelOutput:
        for block in self:
            h = block(h, real)
        return BaseModelOutput(last_hidden_state=h)


class AttentionOnlyForSequenceClassification(PreTrainedModel):
    config_class = AttentionOnlyConfig

    def __init__(self, config: AttentionOnlyConfig) -> None:
        super().__init__(config)
        self.embeddings = BertEmbeddings(config)
        self.embeddings.dropout = QuickDropout(config.hidden_dropout_prob)
        self.blocks = AttentionBlocks(AttentionBlock(config) for _ in range(config.num_hidden_layers))
        self.pooler = nn.Linear(config.hidden_size, config.hidden_size)
        self.classifier = nn.Linear(config.hidden_size, config.num_labels)
        self.post_init()

    def _init_weights(self, module: nn.Module) -> None:
        super()._init_weights(module)
        if isinstance(module, BertEmbeddings):  # these buffers are not saved, so loading leaves them empty
            module.position_ids.copy_(torch.arange(self.config.max_position_embeddings))
            module.token_type_ids.zero_()

    def get_input_embeddings(self) -> nn.Module:
        return self.embeddings.word_embeddings

    def forward(
        self,
        input_ids: Tensor,
        attention_mask: Tensor | None = None,
        token_type_ids: Tensor | None = None,
        labels: Tensor | None = None,
        **_: Any,
    ) -> SequenceClassifierOutput:
        real = (torch.ones_like(input_ids) if attention_mask is None else attention_mask).bool()
        h0 = self.embeddings(input_ids=input_ids, token_type_ids=token_type_ids)
        h = self.blocks(h0, real).last_hidden_state
        logits = self.classifier(torch.tanh(self.pooler(h[:, 0])))
        loss = None if labels is None else Head.of(self.config).task_loss(logits, labels).mean()
        return SequenceClassifierOutput(loss=loss, logits=logits)

    @classmethod
    def over_embeddings_of(
        cls, bert: Any, torch_init: bool = False
    ) -> "AttentionOnlyForSequenceClassification":
        """Random blocks on a BERT classifier's embeddings, with that classifier's labels."""
        model = cls(config_over(bert.config))
        for module in model.modules():
            if torch_init and isinstance(module, nn.Linear):
                module.reset_parameters()
        model.embeddings.load_state_dict(bert.base_model.embeddings.state_dict())
        return model


AutoConfig.register(NAME, AttentionOnlyConfig)
AutoModelForSequenceClassification.register(AttentionOnlyConfig, AttentionOnlyForSequenceClassification)
