"""What a step of the paper's recipe takes on `attention-only`, and what its matrix products alone would.

python benchmarks/paper_recipe.py SST2_TRAIN
"""

import argparse
import time
import timeit
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from unittest import mock

import torch
from measured_run import print_header, print_row
from torch.utils.flop_counter import FlopCounterMode

import tokenproof
from tokenproof._models.networks.hardware import has_bf16, keep_few_kernels
from tokenproof._training.word_rows import LazyAdamW

STEPS_IN_A_CELL = 8420
BATCH, COUNTED = 32, 10


class Enough(BaseException):
    """Ends a training once it has been measured."""


def step_cost(train: Callable[[], object], warm_up: int, timed: int) -> tuple[float, float]:
    """The seconds and the operations of one step."""
    ends, counter, step = list[float](), FlopCounterMode(display=False), LazyAdamW._step_table

    def watched(*arguments: object) -> None:
        step(*arguments)
        ends.append(time.perf_counter())
        if len(ends) == warm_up + timed:
            counter.__enter__()
        elif len(ends) == warm_up + timed + COUNTED:
            counter.__exit__(None, None, None)
            raise Enough

    with mock.patch.object(LazyAdamW, "_step_table", watched), suppress(Enough):
        train()
    return (ends[warm_up + timed - 1] - ends[warm_up - 1]) / timed, counter.get_total_flops() / COUNTED


def best_rate() -> float:
    """Operations a second, in one large product."""
    x = torch.randn(2048, 2048, dtype=torch.bfloat16 if has_bf16(torch.device("cpu")) else torch.float32)
    return 2 * len(x) ** 3 / min(timeit.repeat(lambda: x @ x, number=1, repeat=8))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data")
    parser.add_argument("--warm-up", type=int, default=20)
    parser.add_argument("--steps", type=int, default=60)
    options = parser.parse_args()
    keep_few_kernels()  # as the command does

    rows = BATCH * (options.warm_up + options.steps + COUNTED)
    shared = {"recipe": "paper", "limit": rows, "quiet": True}
    start = tokenproof.train("attention-only", options.data, **shared | {"limit": BATCH, "epochs": 1})
    model, rate = (start.model, start.tokenizer), best_rate()
    manipulate = partial(
        tokenproof.manipulate, model, options.data, eval=options.data, eval_limit=8, **shared
    )
    trainings = {
        "The reference": partial(tokenproof.train, model, options.data, **shared),
        **{name: partial(manipulate, goal="position", method=name) for name in ("gae-paper", "lrp")},
    }
    print(f"{torch.get_num_threads()} threads, at {rate / 1e9:.0f} GFLOP/s")
    print_header("Training", "Seconds a step", "Minutes a cell", "GFLOP a step", "Minutes at that rate")
    for name, train in trainings.items():
        seconds, operations = step_cost(train, options.warm_up, options.steps)
        minutes, floor = (STEPS_IN_A_CELL * one / 60 for one in (seconds, operations / rate))
        print_row(name, f"{seconds:.3f}", f"{minutes:.0f}", f"{operations / 1e9:.1f}", f"{floor:.1f}")


if __name__ == "__main__":
    main()
