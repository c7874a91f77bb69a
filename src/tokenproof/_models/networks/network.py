"""A model as a function from token ids to logits, left exactly as it was found."""

import hashlib
import inspect
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from dataclasses import dataclass, field, replace
from typing import Any, Protocol
from weakref import WeakKeyDictionary

import torch
from torch import Tensor, nn
from transformers.modeling_outputs import SequenceClassifierOutput

from tokenproof._base.errors import InputError, flag
from tokenproof._models.given import OtherTaskError, core_of
from tokenproof._models.head import MULTI, Head
from tokenproof._models.networks.alterations import (
    holds_hub_kernels,
    is_foreign,
    restored,
    uncompiled,
    without_hub_kernels,
)
from tokenproof._models.networks.families import Family, family_of
from tokenproof._models.networks.hardware import fast_products, full_fp32
from tokenproof._models.networks.memory import Headroom
from tokenproof._models.networks.packing import PackedStack, Watch
from tokenproof._models.networks.prefixes import KeptPrefix, Prefix
from tokenproof._models.settings import ProblemType

Batch = Mapping[str, Tensor]
"""Padded model inputs. Keys that the model does not take ride along and are not passed to it."""

Tensors = dict[str, Any]
"""Tensors on the CPU, or dictionaries of them."""

Job = Callable[["Network", Batch], Tensors]
"""One pass. It can be pickled, and it depends on nothing but its arguments."""

ZEROED = "zeroed"
"""The batch's key, if any, that marks the tokens whose word embedding is set to zero."""

READ_AT = "read_at"
"""The batch's key, if any, that marks the tokens at which a `View` reads the answer."""

KEPT = "kept"
"""The batch's key, if any, that says how many of each row's first tokens need not be read again."""

PREFIX = "prefix"
"""The input, if any, by which a language model's `View` gets the tokens that come before every row."""

_INPUT_NAMES = ("input_ids", "attention_mask", "token_type_ids")
_PRECISION_NAMES = {
    torch.float64: "fp64",
    torch.float32: "fp32",
    torch.bfloat16: "bf16",
    torch.float16: "fp16",
}

# Hooks and flags belong to the model, so threads that share one take turns.
_LOCKS: WeakKeyDictionary[nn.Module, threading.RLock] = WeakKeyDictionary()


class View(nn.Module):
    """A transformers model under other code, which gives the logits. It is only read, and never trained."""

    is_prompted = False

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


class Delegate(Protocol):
    """Gets passes done in another way: on other machines, or from a record of earlier ones."""

    def map(self, job: Job, network: "Network", batches: Iterable[Batch]) -> Iterator[Tensors]: ...


@dataclass(frozen=True)
class Network:
    model: Any
    """What gets called: the transformers model, or a wrapper or a `View` around it."""
    core: Any
    """The transformers model itself."""
    family: Family
    head: Head
    packed: PackedStack | None = None
    """The fast route through its layers, if it has one."""
    autocast: bool = False
    """Whether matrix products run in bf16 while the weights stay as they are."""
    is_rough: bool = False
    """Whether the packed route's large products run in int8 when no gradient is taken."""
    delegate: Delegate | None = None
    headroom: Headroom = field(default_factory=Headroom, compare=False)
    shared: tuple[int, ...] = ()
    """Tokens that rows are likely to begin with. See `sharing`."""
    kept: KeptPrefix = field(default_factory=KeptPrefix, compare=False)
    prefix: Prefix = field(default_factory=Prefix, compare=False)
    """What the model has read before every row. See `resumed`."""

    @classmethod
    def of(cls, model: nn.Module, problem_type: ProblemType | None = None) -> "Network":
        core = core_of(model)
        if not (isinstance(model, View) or is_sequence_classifier(core)):
            held = core or core_of(getattr(model, "model", None))  # a pipeline's
            raise OtherTaskError(
                f"A {type(model).__name__} is not a sequence classifier. Pass a hub name, a folder, or a "
                "model loaded with transformers.AutoModelForSequenceClassification. A language model takes "
                f"{flag.prompt} or {flag(task='answer')}, and anything else can be passed as a function from "
                "texts to probabilities.",
                [base.__name__ for base in type(held).__mro__],
            )
        if getattr(getattr(model, "active_peft_config", None), "is_prompt_learning", False):
            raise InputError(
                "Prompt tuning adds tokens that are not in the text. Use a LoRA adapter instead."
            )
        try:
            core.get_input_embeddings()
        except NotImplementedError:
            raise InputError(
                f"A {type(core).__name__} has no table of tokens. "
                "Pass a function from texts to its probabilities."
            ) from None
        family = family_of(core)
        if isinstance(model, View):
            if family.readout == "last-unpadded" and not is_sequence_classifier(core):
                family = replace(family, readout="last")
            return cls(model, core, family, model.head)
        with _lock_of(core):  # or another thread's hooks would be taken for the user's
            # A wrapper of the user's may read states that the packed route leaves out.
            packed = None if any(map(is_foreign, model.modules())) else PackedStack.of(core, family.layout)
        return cls(model, core, family, Head.of(core.config, problem_type), packed)

    @classmethod
    def for_labels(cls, model: nn.Module, labels: Tensor) -> "Network":
        """Like transformers, it takes a row of labels per text as a sign of a multi-label head."""
        network = cls.of(model)
        return cls.of(model, MULTI) if not network.head.declared and labels.shape[1:].numel() > 1 else network

    @property
    def operations_per_token(self) -> int:
        """Roughly, in the matrix products of one forward pass. ALBERT calls one layer's weights at each."""
        weights = sum(weight.numel() for weight in self.core.parameters())
        tables = sum(one.weight.numel() for one in self.core.modules() if isinstance(one, nn.Embedding))
        calls = self.core.config.num_hidden_layers if self.architecture == "albert" else 1
        return 2 * (weights - tables) * calls

    def in_bf16(self, enabled: bool = True) -> "Network":
        return replace(self, autocast=enabled and self.core.dtype == torch.float32)

    def sharing(self, ids: Sequence[int]) -> "Network":
        """Of a language model: as far as a row begins with these tokens, they are read once for all."""
        with self.borrowed():
            suits = self.kept.suits(self.model.inner, self.device)
        return replace(self, shared=tuple(ids) if suits else ())

    def prefix_of(self, ids: Sequence[int]) -> Prefix:
        """Only for a network that has `shared` tokens."""
        with self.borrowed(), self.products():
            return self.kept.of(self.model.inner, ids, self.device)

    def resumed(self, batch: Batch) -> tuple["Network", Batch]:
        """The network once it has read the tokens that are `KEPT` in every row, and the rest of the batch."""
        if KEPT not in batch:
            return self, batch
        start = int(batch[KEPT].min())
        rest = {name: values[:, start:] for name, values in batch.items() if name != KEPT}
        prefix = self.prefix_of(batch["input_ids"][0, :start].tolist())
        return replace(self, shared=(), prefix=prefix), rest

    @property
    def is_prompted(self) -> bool:
        """Whether the tokens around a text are a question about it."""
        return isinstance(self.model, View) and self.model.is_prompted

    @property
    def architecture(self) -> str:
        return self.core.config.model_type

    @property
    def device(self) -> torch.device:
        """Where its inputs go. Offloaded weights have no place until they are used."""
        places = (weight.device for weight in self.core.parameters() if not weight.is_meta)
        return next(places, torch.device("cpu"))

    @property
    def precision(self) -> str:
        return "int8" if self.is_rough else "bf16" if self.autocast else _PRECISION_NAMES[self.core.dtype]

    def digest(self) -> str:
        """Of the weights."""
        digest = hashlib.sha256()
        for name, weight in self.model.named_parameters():
            owner, _, attribute = name.rpartition(".")
            module = self.model.get_submodule(owner)
            with _loaded(module) if weight.is_meta else nullcontext():
                digest.update(
                    getattr(module, attribute).detach().cpu().flatten().view(torch.uint8).numpy().data
                )
        return digest.hexdigest()

    @contextmanager
    def borrowed(self, *, dropout: bool = False, eager: bool = False) -> Iterator[None]:
        """Hold the model for one call. `eager`: fused attention hides A and has no second derivative."""
        with _lock_of(self.core), ExitStack() as undo:
            undo.enter_context(uncompiled(self.model))
            undo.enter_context(full_fp32())
            if holds_hub_kernels(self.model):
                undo.enter_context(without_hub_kernels(self.model))
            if not dropout:
                for module in self.model.modules():
                    if module.training:
                        undo.enter_context(_setting(module, "training", False))
            if eager:  # `set_attn_implementation` has no getter to restore from, and refuses some models
                undo.enter_context(_setting(self.core.config, "_attn_implementation", "eager"))
            yield

    def accepted(self, batch: Batch) -> dict[str, Tensor]:
        """The inputs that the model takes."""
        parameters = [*inspect.signature(self.core.forward).parameters, READ_AT]
        return {
            name: batch[name] for name in (*_INPUT_NAMES, READ_AT) if name in batch and name in parameters
        }

    def logits(self, batch: Batch, watch: Watch | None = None) -> Tensor:
        """Run the model on ids, so that it derives positions as it always does. Call it while borrowed."""
        inputs: dict[str, Any] = self.accepted(batch)
        if self.prefix:
            inputs[PREFIX] = self.prefix
        with ExitStack() as undo:
            if self.family.readout == "last-unpadded" and self.core.config.pad_token_id is None:
                # Such a head needs a padding id to take a batch. Lend it one that no text here holds.
                ids, real = batch["input_ids"], batch["attention_mask"].bool()
                spare = _unused_id(ids[real])
                inputs["input_ids"] = ids.masked_fill(~real, spare)
                undo.enter_context(_setting(self.core.config, "pad_token_id", spare))
            if self.packed and not self.packed.drops_out:
                undo.enter_context(self.packed.standing_in(batch["attention_mask"], watch))
            if not self.family.is_listed:
                undo.enter_context(restored(self.model))
            if ZEROED in batch:
                undo.enter_context(self._zeroing(batch[ZEROED].bool()))
            undo.enter_context(self.products())
            logits = self.model(**inputs, return_dict=True).logits
        return widened(logits)

    def products(self) -> AbstractContextManager[Any]:
        """Within it, matrix products run in this network's precision, by the fastest kernels."""
        return (
            torch.autocast(self.device.type, torch.bfloat16) if self.autocast else fast_products(self.device)
        )

    def _zeroing(self, tokens: Tensor) -> Any:
        def hook(module: nn.Module, inputs: Any, e: Tensor) -> Tensor:
            handle.remove()  # GPT-2 goes on to look token types up in the same table
            if self.family.time_first:
                return e.masked_fill(tokens.T[..., None], 0)
            added = e.shape[1] - tokens.shape[1]  # Longformer pads a text to a multiple of its window
            return e.masked_fill(nn.functional.pad(tokens, (0, added))[..., None], 0)

        handle = self.core.get_input_embeddings().register_forward_hook(hook, prepend=True)
        return handle

    def readout(self, batch: Batch) -> Tensor:
        """(rows, tokens): the weight that the head gives to each position."""
        if READ_AT in batch:
            return batch[READ_AT].float()
        real = batch["attention_mask"].bool()
        if self.family.readout == "mean":
            return real / real.sum(-1, keepdim=True)
        positions = torch.arange(real.shape[1], device=real.device).expand_as(real)
        if self.family.readout == "first":
            return (positions == 0).float()
        if self.family.readout == "last-unpadded" and self.core.config.pad_token_id is not None:
            real = batch["input_ids"] != self.core.config.pad_token_id
        return (positions == (positions * real).amax(-1, keepdim=True)).float()

    def gold_classes(self, labels: Tensor) -> Tensor:
        given = widened(labels) if labels.is_floating_point() else labels  # NumPy has no bf16
        return torch.from_numpy(self.head.gold_classes(given.detach().cpu().numpy())).to(labels.device)

    def require_finite(self, values: Tensor, what: str) -> None:
        if not values.isfinite().all():
            fix = f"Pass {flag(precision='fp32')}" if "16" in self.precision else "Check the model's weights"
            raise InputError(f"The {what} are not finite in {self.precision}. {fix}.")


def is_sequence_classifier(core: Any) -> bool:
    return any("SequenceClassif" in base.__name__ for base in type(core).__mro__)


def widened(tensor: Tensor) -> Tensor:
    """At least float32: sums are never taken in 16 bits."""
    return tensor.to(torch.promote_types(tensor.dtype, torch.float32))


def _loaded(module: nn.Module) -> AbstractContextManager[Any]:
    from accelerate.utils import align_module_device  # slow to import, and needed only after a device_map

    return align_module_device(module, "cpu")


def _lock_of(model: nn.Module) -> threading.RLock:
    return _LOCKS.setdefault(model, threading.RLock())


@contextmanager
def _setting(owner: Any, name: str, value: Any) -> Iterator[None]:
    before = getattr(owner, name)
    setattr(owner, name, value)
    try:
        yield
    finally:
        setattr(owner, name, before)


def _unused_id(ids: Tensor) -> int:
    used = set(ids.unique().tolist())
    return next((i for i in range(len(used)) if i not in used), len(used))
