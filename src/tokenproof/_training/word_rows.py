"""Training the word table by row, on a CPU. A batch reads only a few hundred of its rows.

Getting and clearing the memory for the others' gradient can take a fifth of a step, so none is made. AdamW
would still move them, by momentum and weight decay. A lazy one keeps an account of that for each row.
"""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor, nn

_ACCOUNT = ("idle_steps", "decayed", "A", "B")
_MOMENTUM_STEPS = 300


def trained_by_row(table: nn.Module) -> nn.Parameter | None:
    """The table's weight, if it trains on a CPU and a sparse gradient means the same to it."""
    is_plain = type(table) is nn.Embedding and not (table.sparse or table.scale_grad_by_freq)
    weight = table.weight if is_plain else None
    return weight if isinstance(weight, nn.Parameter) and weight.is_cpu and weight.requires_grad else None


class WordGradients:
    def __init__(self, table: nn.Module) -> None:
        self._table = table
        self._total: Tensor | None = None

    @contextmanager
    def added_by_row(self, stays_sparse: bool = False) -> Iterator[None]:
        """Torch adds a sparse gradient to a dense one in place, so the optimiser sees what it always does."""
        table = self._table
        if (weight := trained_by_row(table)) is None:
            yield
            return
        if weight.grad is None and not stays_sparse:
            self._total = torch.zeros_like(weight) if self._total is None else self._total.zero_()
            weight.grad = self._total
        vars(table)["sparse"] = True
        try:
            yield
        finally:
            vars(table)["sparse"] = False


class LazyAdamW(torch.optim.AdamW):
    """The table's gradient must be sparse. `settle` its rows before each pass, and all of them at the end.

    Over its idle steps j, a row with moments m and v moves by −m Σ a_j / (c_j √v + ε), where a_j and c_j hold
    the rate, the moments' decay and their bias corrections. With A = Σ a_j and B = Σ a_j / c_j that is taken
    as −m A / (√v A / B + ε). This is exact where √v is far from ε, on either side, and close in between,
    because c_j hardly changes while the momentum lasts.
    """

    def __init__(self, weights: Iterable[nn.Parameter], table: nn.Parameter, **options: Any) -> None:
        super().__init__(weights, fused=True, **options)
        self.table = table
        self._withheld: dict[Tensor, Tensor | None] = {}
        self.state[table] = {
            "step": torch.zeros(()),
            "m": torch.zeros_like(table),
            "v": torch.zeros_like(table),
            **{name: table.new_zeros(len(table), 1) for name in _ACCOUNT},
        }

    @torch.no_grad()
    def settle(self, ids: Tensor | None = None) -> None:
        """Bring these rows, or all, up to date."""
        state, (group,) = self.state[self.table], self.param_groups
        beta1, beta2 = group["betas"]
        rows = torch.arange(len(self.table)) if ids is None else ids.unique()
        rows = rows[state["idle_steps"][rows, 0] > 0]
        idle_steps, decayed, A, B = (state[name][rows] for name in _ACCOUNT)
        m, v, w = state["m"][rows], state["v"][rows], self.table[rows]
        mean_c = (A / B).nan_to_num(1.0, 1.0)
        self.table[rows] = w - decayed * w - m * A / (v.sqrt() * mean_c + group["eps"])
        state["m"][rows], state["v"][rows] = m * _faded(beta1, idle_steps), v * beta2**idle_steps
        self._clear(rows)

    @torch.no_grad()
    def clip(self, max_norm: float) -> Tensor:
        """As `clip_grad_norm_`, which takes no sparse gradient."""
        if self.table.grad is not None:
            self.table.grad = self.table.grad.coalesce()
        gradients = [weight.grad for weight in self.param_groups[0]["params"] if weight.grad is not None]
        values = [gradient.values() if gradient.is_sparse else gradient for gradient in gradients]
        norm = torch.stack([value.flatten().dot(value.flatten()) for value in values]).sum().sqrt()
        if (factor := max_norm / (norm + 1e-6)) < 1:
            for value in values:
                value.mul_(factor)
        return norm

    def withhold_gradients(self) -> None:
        """Until `step`, so that Trainer's clipping meets no sparse one, and does not repeat the work."""
        self._withheld = {weight: weight.grad for weight in self.param_groups[0]["params"]}
        self.zero_grad()

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        while self._withheld:
            weight, gradient = self._withheld.popitem()
            weight.grad = gradient
        gradient, self.table.grad = self.table.grad, None  # so that AdamW passes over it
        if gradient is not None:
            gradient = gradient.coalesce()
            self._step_table(gradient.indices()[0], gradient.values())
        return super().step(closure)

    def _step_table(self, rows: Tensor, g: Tensor) -> None:
        state, (group,) = self.state[self.table], self.param_groups
        (beta1, beta2), lr = group["betas"], group["lr"]
        t = int(state["step"].add_(1))
        correction1, correction2, decay = 1 - beta1**t, 1 - beta2**t, lr * group["weight_decay"]

        self.settle(rows)
        m = state["m"][rows] = beta1 * state["m"][rows] + (1 - beta1) * g
        v = state["v"][rows] = beta2 * state["v"][rows] + (1 - beta2) * g * g
        move = lr / correction1 * m / ((v / correction2).sqrt() + group["eps"])
        self.table[rows] = (1 - decay) * self.table[rows] - move

        idle_steps = state["idle_steps"].add_(1)
        a = lr / correction1 * _faded(beta1, idle_steps)
        c = (beta2 ** idle_steps.clamp(max=_MOMENTUM_STEPS) / correction2).sqrt()
        state["decayed"].mul_(1 - decay).add_(decay)
        state["A"].mul_(1 - decay).add_(a)
        state["B"].mul_(1 - decay).add_(a / c)
        self._clear(rows)

    def _clear(self, rows: Tensor) -> None:
        for name in _ACCOUNT:
            self.state[self.table][name][rows] = 0


def _faded(beta: float, steps: Tensor) -> Tensor:
    """βⁿ, and zero once it no longer counts: denormal numbers are slow."""
    return torch.where(steps < _MOMENTUM_STEPS, beta ** steps.clamp(max=_MOMENTUM_STEPS), 0)
