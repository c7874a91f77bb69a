"""A transformers model under other code, which gives the logits. A view is only read, and never trained."""

import inspect
from collections.abc import Mapping
from typing import Any

from torch import Tensor, nn
from transformers.modeling_outputs import SequenceClassifierOutput

from tokenproof._models.head import Head


class View(nn.Module):
    def __init__(self, inner: nn.Module, head: Head) -> None:
        super().__init__()
        self.inner: Any = inner
        self.head = head
        self.training = False

    def logits(self, inputs: dict[str, Tensor]) -> Tensor:
        raise NotImplementedError

    def forward(self, return_dict: bool = True, **inputs: Tensor) -> Any:
        logits: Any = self.logits(inputs)
        return SequenceClassifierOutput(logits=logits)


class UsersModule(View):
    """It takes the tokenizer's outputs by name, and returns logits, alone or first among other things."""

    def logits(self, inputs: dict[str, Tensor]) -> Tensor:
        parameters = inspect.signature(self.inner.forward).parameters
        takes_any = any(one.kind is one.VAR_KEYWORD for one in parameters.values())
        output = self.inner(**{name: v for name, v in inputs.items() if takes_any or name in parameters})
        if isinstance(output, Mapping):
            output = output["logits"]
        logits = output[0] if isinstance(output, tuple) else output
        return logits[:, None] if logits.ndim == 1 else logits
