"""The keys and values of tokens that many rows begin with, so that a causal model reads those once.

Nothing flows from a token to an earlier one, so a row that goes on from them gets the same logits, and its
own tokens get the same gradients.
"""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn
from transformers.cache_utils import DynamicCache, DynamicLayer, DynamicSlidingWindowLayer

from tokenproof._models.given import core_of
from tokenproof._models.networks import hardware
from tokenproof._models.networks.alterations import is_foreign, restored, state_of
from tokenproof._models.networks.memory import is_lack_of_memory

_TRIAL_TOKENS = 8


@dataclass(frozen=True)
class Prefix:
    """Tokens that a model has read."""

    ids: tuple[int, ...] = ()
    layers: tuple[tuple[Tensor, Tensor], ...] = ()
    """Each one's keys and values, as (1, heads, tokens, width)."""

    def __len__(self) -> int:
        return len(self.ids)

    def first(self, tokens: int) -> "Prefix":
        layers = tuple((k[:, :, :tokens], v[:, :, :tokens]) for k, v in self.layers)
        return Prefix(self.ids[:tokens], layers) if tokens else Prefix()

    def cache(self) -> DynamicCache:
        """For transformers: any number of rows go on from here, and leave this as it is."""
        cache = DynamicCache()
        cache.layers, cache.layer_class_to_replicate = [_Layer(layer) for layer in self.layers], _Layer
        return cache

    def followed_by(self, model: nn.Module, ids: Sequence[int], device: torch.device) -> "Prefix":
        row, cache = torch.tensor([ids], device=device), self.cache()
        logits_in_steps(model, row, torch.ones_like(row), torch.zeros_like(row), cache)
        layers: list[Any] = cache.layers
        return Prefix((*self.ids, *ids), tuple(layer.joined(rows=1) for layer in layers))


class _Layer(DynamicLayer):  # type: ignore[misc]
    """The stock layer would hold a copy of the prefix for each row. A window is left to the model's mask."""

    def __init__(self, *pieces: tuple[Tensor, Tensor]) -> None:
        super().__init__()
        self._pieces = list(pieces)

    def update(self, key_states: Tensor, value_states: Tensor, *_: Any, **__: Any) -> tuple[Tensor, Tensor]:
        self._pieces.append((key_states, value_states))
        return self.joined(len(key_states))

    def joined(self, rows: int) -> tuple[Tensor, Tensor]:
        keys, values = (
            torch.cat([piece.expand(rows, -1, -1, -1) for piece in pieces], dim=2)
            for pieces in zip(*self._pieces, strict=True)
        )
        return keys, values

    def get_seq_length(self) -> int:
        return sum(keys.shape[2] for keys, _ in self._pieces)


class KeptPrefix:
    """The one sequence whose keys and values are held. Use it while the model is borrowed.

    It is made when a model is opened, so it never lasts from one of the user's calls to the next.
    """

    def __init__(self) -> None:
        self._prefix = Prefix()
        self._state: Hashable = None
        self._suits: bool | None = None

    def __reduce__(self) -> tuple[type, tuple[()]]:
        """A copy is for another machine or another model, and starts empty."""
        return type(self), ()

    def suits(self, model: nn.Module, device: torch.device) -> bool:
        if self._suits is None:
            self._suits = _has_only_keys_and_values(model) and _goes_on_alike(model, device)
        return self._suits

    @torch.inference_mode(False)  # or no gradient could be taken past them later
    @torch.no_grad()
    def of(self, model: nn.Module, ids: Sequence[int], device: torch.device) -> Prefix:
        """The model reads only what is not held yet."""
        if (state := (torch.is_autocast_enabled(device.type), state_of(model))) != self._state:
            self._prefix, self._state = Prefix(), state
        if (known := common_length(ids, self._prefix.ids)) < len(ids):
            self._prefix = self._prefix.first(known).followed_by(model, ids[known:], device)
        return self._prefix.first(len(ids))


def common_length(one: Sequence[int], other: Sequence[int]) -> int:
    differences = (i for i, (a, b) in enumerate(zip(one, other, strict=False)) if a != b)
    return next(differences, min(len(one), len(other)))


def logits_at(
    model: nn.Module, ids: Tensor, real: Tensor, wanted: Tensor, cache: DynamicCache | None = None
) -> Tensor:
    """(wanted positions, vocabulary), row by row. Only those go through the output layer.

    `real` is the attention mask, of the cache's tokens too. The model's own forward runs, since some scale or
    cap their logits after the last layer.
    """

    def only_wanted(module: nn.Module, args: tuple[Tensor, ...]) -> Tensor:
        return args[0][wanted.bool().to(args[0].device)][None]

    past = {"use_cache": False} if cache is None else {"use_cache": True, "cache": cache}
    with restored(model), core_of(model).get_output_embeddings().register_forward_pre_hook(only_wanted):
        return model(input_ids=ids, attention_mask=real, return_dict=True, **past).logits[0]


def logits_in_steps(
    model: nn.Module, ids: Tensor, real: Tensor, wanted: Tensor, cache: DynamicCache
) -> Tensor:
    """As `logits_at`, but `real` covers only `ids`, and long rows are read a part at a time.

    With a cache, attention needs a mask, and then works through every pair that the mask hides too. Steps
    leave most of those out, and they bound the memory of a model that forms whole maps.
    """
    known, step = cache.get_seq_length(), hardware.step_tokens(ids.device)
    real = nn.functional.pad(real, (known, 0), value=1)
    numbers = wanted.flatten().cumsum(0).view_as(wanted)
    logits, order = [], []
    for start in range(0, ids.shape[1], step):
        part = slice(start, start + step)
        logits.append(logits_at(model, ids[:, part], real[:, : known + part.stop], wanted[:, part], cache))
        order.append(numbers[:, part][wanted[:, part].bool()])
    return torch.cat(logits)[torch.cat(order).argsort().to(logits[0].device)]


def _has_only_keys_and_values(model: nn.Module) -> bool:
    """A recurrent state cannot be cut back, and some rotary embeddings change with the length of a row."""
    config = core_of(model).config
    kinds = {type(layer) for layer in DynamicCache(config=config).layers}
    rope = str(getattr(config.get_text_config(decoder=True), "rope_parameters", None))
    is_plain = not any(map(is_foreign, model.modules())) and "longrope" not in rope and "dynamic" not in rope
    return is_plain and kinds <= {DynamicLayer, DynamicSlidingWindowLayer}


@torch.no_grad()
def _goes_on_alike(model: nn.Module, device: torch.device) -> bool:
    """A trial, since a hook or an adapter may ignore the cache, look ahead, or count from a pass's start."""
    core, half = core_of(model), _TRIAL_TOKENS // 2
    ids = torch.linspace(0, core.get_input_embeddings().num_embeddings - 1, _TRIAL_TOKENS).long().tolist()
    row = torch.tensor([ids], device=device)
    ones = torch.ones_like(row)
    whole = logits_at(model, row, ones, ones)[half:].float()
    try:
        cache = Prefix().followed_by(model, ids[:half], device).cache()
        resumed = logits_at(model, row[:, half:], ones, ones[:, half:], cache).float()
    except Exception as error:  # a model raises whatever it likes at a cache that is not of its own class
        if is_lack_of_memory(error):
            raise
        return False
    tolerance = 0.05 if core.dtype.itemsize == 2 else 1e-4
    return bool((whole - resumed).abs().max() <= tolerance * whole.abs().max())
