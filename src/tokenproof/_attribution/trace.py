"""One forward pass, with the tensors that the methods' formulas name."""

from collections.abc import Callable, Collection, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from typing import Any

import torch
from torch import Tensor

from tokenproof._attribution.interception import Interceptor
from tokenproof._attribution.options import Options
from tokenproof._attribution.rules import TRUE_GRADIENT, Rules, Switch
from tokenproof._base.errors import UnsupportedMethodError
from tokenproof._models.networks.hardware import full_fp32
from tokenproof._models.networks.network import Batch, Network, widened
from tokenproof._models.networks.packing import Watch


class Trace:
    """Runs the network on a batch.

    `order` is 0 when the scores are only read. At 1 they carry a graph to the weights in which the
    explanation's own gradients are constants; at 2 the graph goes through those gradients too.
    """

    logits: Tensor
    attention: list[Tensor]
    """A for each call of a layer, as (rows, heads, tokens, tokens). The last may have just one row.

    The columns of the network's prefix, if it has one, come first.
    """
    states: list[Tensor]
    """On the packed route, each layer's input and the last one's output."""

    def __init__(
        self,
        network: Network,
        batch: Batch,
        *,
        order: int = 0,
        inside: Collection[Rules] = (),
        replace_e: Callable[[Tensor], Tensor] | None = None,
    ) -> None:
        """`inside` holds the rules of each method that needs more than the input and the logits."""
        self.network, self.batch, self.order = network, batch, order
        self.attention, self.states = [], []
        # The methods that follow the true gradient inside are those that read A.
        self._watch = Watch(maps_by_row=TRUE_GRADIENT in inside, on_state=self.states.append)
        self._switch = Switch()
        self._tapped: dict[str, Tensor] = {}
        with network.borrowed(eager=bool(inside) or order == 2), ExitStack() as undo:
            undo.enter_context(self._tap("e", network.core.get_input_embeddings(), replace_e))
            if inside:
                block = network.core.base_model.get_submodule(network.family.embedding_block)
                undo.enter_context(self._tap("h0", block))
                interceptor = Interceptor(inside)
                undo.enter_context(interceptor.watching(network))
                self._switch, self.attention = interceptor.switch, interceptor.attention
            if network.packed and not order:
                network = replace(network, packed=network.packed.frozen())
            self.logits = network.logits(batch, self._watch)
        if inside and network.family.attention == "layers":
            self._verify(interceptor)

    def value(self, name: str) -> Tensor:
        """`e` or `h0`, as (rows, tokens, width)."""
        return self._rows_first(self._source(name))

    def gradient(self, f: Tensor, name: str, rules: Rules = TRUE_GRADIENT) -> Tensor:
        """∂f/∂e or ∂f/∂h0, as (rows, tokens, width)."""
        return self._rows_first(self.gradients(f, [self._source(name)], rules)[0])

    def gradients(self, f: Tensor, sources: Sequence[Tensor], rules: Rules = TRUE_GRADIENT) -> list[Tensor]:
        """Rows do not interact, so the sum of f gives each row's gradient. No weight's is computed."""
        with self._switch.following(rules), full_fp32():
            found = torch.autograd.grad(
                f.sum(), sources, create_graph=self.order == 2, retain_graph=True, allow_unused=True
            )
        if any(gradient is None for gradient in found):
            raise self._refusal("no gradient reaches the tensors that it reads")
        return list(found)

    def _tap(self, name: str, module: Any, change: Callable[[Tensor], Tensor] | None = None) -> Any:
        def hook(module: Any, inputs: Any, output: Tensor) -> Tensor:
            if name in self._tapped:  # GPT-2 looks token types up in its word table, after the words
                return output
            if not isinstance(output, Tensor):  # I-BERT's table gives a scale besides
                return output
            if change is not None:
                changed = change(self._rows_first(output))
                added = self._model_layout(output)[:, changed.shape[1] :]
                output = self._model_layout(torch.cat([changed.to(output.dtype), added], dim=1))
            if torch.is_grad_enabled() and (not output.requires_grad or (name == "e" and not self.order)):
                output = output.detach().requires_grad_()
            self._tapped[name] = output
            # Some models add positions to their embeddings in place.
            return output.clone() if name == "e" else output

        return module.register_forward_hook(hook)

    def _source(self, name: str) -> Tensor:
        tensor = self._tapped.get(name)
        if tensor is None or self._rows_first(tensor).shape[:2] != self.batch["input_ids"].shape:
            raise self._refusal("its embedding table does not give one vector per token")
        return tensor

    def _model_layout(self, tensor: Tensor) -> Tensor:
        return tensor.transpose(0, 1) if self.network.family.time_first else tensor

    def _rows_first(self, tensor: Tensor) -> Tensor:
        """Less any padding that the model added itself, as Longformer does."""
        return widened(self._model_layout(tensor)[:, : self.batch["input_ids"].shape[1]])

    def _verify(self, interceptor: Interceptor) -> None:
        """A changed or subclassed model may compute otherwise than its family. Refuse rather than guess."""
        rows, tokens = self.batch["input_ids"].shape
        maps = len(self.attention)
        if maps < self.network.core.config.num_hidden_layers or interceptor.contexts != maps:
            raise self._refusal("not every layer's attention could be observed")
        keys = len(self.network.prefix) + tokens
        shapes = [(rows, queries, keys) for queries in (tokens, *([1] if self.network.packed else []))]
        by_row = self._watch.maps_by_row or not self.network.packed
        if by_row and any(A.ndim != 4 or (len(A), *A.shape[2:]) not in shapes for A in self.attention):
            raise self._refusal("it has a softmax that is not attention between the text's tokens")
        if by_row and interceptor.norms < maps:  # otherwise a layer may have several maps
            raise self._refusal("not every layer's norm could be observed")
        if interceptor.unreached:
            raise self._refusal(f"its rules do not reach inside {interceptor.unreached[0]}")

    def _refusal(self, reason: str) -> UnsupportedMethodError:
        return UnsupportedMethodError(f"this {self.network.architecture} model, because {reason}")


@dataclass
class Request:
    """What a method is given: the traced batch, the explained quantity, and the user's options."""

    trace: Trace
    classes: Tensor
    """(rows, logits): the weight of each logit in the explained quantity."""
    options: Options
    diagnostics: dict[str, Tensor] = field(default_factory=dict)
    """Figures per row that a method reports beside its scores."""

    @property
    def f(self) -> Tensor:
        return self.explained(self.trace.logits, self.classes)

    @property
    def readout(self) -> Tensor:
        return self.trace.network.readout(self.trace.batch).to(self.trace.logits.dtype)

    @property
    def special(self) -> Tensor:
        batch = self.trace.batch
        return batch.get("special_tokens_mask", torch.zeros_like(batch["input_ids"])).bool()

    def explained(self, logits: Tensor, classes: Tensor) -> Tensor:
        head = self.trace.network.head
        return head.log_odds(logits, classes) if self.options.log_odds else head.logit(logits, classes)
