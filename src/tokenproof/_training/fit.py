"""One training run, from settings."""

import math
import tempfile
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any

import torch
from torch.optim import AdamW
from transformers import PrinterCallback, TrainerCallback, TrainingArguments

from tokenproof._base.errors import InputError, flag, warn
from tokenproof._base.progress import Advance, stage
from tokenproof._models.networks.hardware import full_fp32
from tokenproof._models.networks.loading import quiet_transformers
from tokenproof._models.networks.memory import room_for
from tokenproof._models.networks.network import Network
from tokenproof._probing.corpus import Corpus
from tokenproof._training.checkpoints import Checkpoints, ResumableTrainer
from tokenproof._training.objective import ExplanationLoss, collate, sliced
from tokenproof._training.recipes import MAX_GRADIENT_NORM, WARM_UP
from tokenproof._training.settings import FitSettings, LoopSettings
from tokenproof._training.slicing import Objective
from tokenproof._training.word_rows import LazyAdamW, trained_by_row


def fit(
    corpus: Corpus,
    loss: ExplanationLoss,
    settings: FitSettings,
    checkpoints: Checkpoints | None,
    **columns: Iterable[Any],
) -> int:
    """Train the corpus's model in place, and return the step count. `columns` are for the loss."""
    rows: list[dict[str, Any]] = [
        {**row.inputs, "special_tokens_mask": row.special, "labels": label}
        for row, label in zip(corpus.rows, torch.from_numpy(corpus.labels), strict=True)
    ]
    for name, values in columns.items():
        for row, value in zip(rows, values, strict=True):
            row[name] = value.tolist()
    network = corpus.classifier.network
    return run_trainer(
        network,
        rows,
        partial(collate, network),
        partial(sliced, loss),
        settings,
        checkpoints,
        weight_decay=settings.weight_decay or 0.0,
        may_be_lazy=settings.recipe == "paper" and loss.baseline_id is None,  # no batch names that row
    )


def run_trainer(
    network: Network,
    rows: Sequence[Any],
    collator: Callable[[list[Any]], Any],
    objective: Objective,
    settings: LoopSettings,
    checkpoints: Checkpoints | None = None,
    *,
    weight_decay: float = 0.0,
    may_be_lazy: bool = False,
) -> int:
    with (
        tempfile.TemporaryDirectory() as scratch,
        quiet_transformers(),
        full_fp32(),
        room_for("The model, with its gradients and the optimiser's state,", network.device),
        stage("Training") as advance,
    ):
        arguments = _OneDevice(
            output_dir=scratch,
            num_train_epochs=settings.epochs,
            per_device_train_batch_size=settings.batch_size,
            train_sampling_strategy="group_by_length" if settings.group_by_length else "random",
            learning_rate=settings.lr,
            lr_scheduler_type="linear",
            max_grad_norm=MAX_GRADIENT_NORM,
            seed=settings.seed,
            use_cpu=network.device.type == "cpu",
            use_cache=getattr(network.core.config, "use_cache", False),
            dataloader_pin_memory=network.device.type == "cuda",
            save_strategy="no",
            logging_strategy="no",
            report_to="none",
            disable_tqdm=True,
            accelerator_config={"split_batches": True},  # so a step is the same on any number of processes
            remove_unused_columns=False,
            log_level="error",
        )
        if arguments.per_device_train_batch_size % arguments.world_size:
            raise InputError(
                f"Pass a {flag.batch_size} that {arguments.world_size} processes can share equally."
            )
        # Warm-up starts from a rate of zero. Rounded up, as in Trainer, it would void a run of one step.
        batches = math.ceil(len(rows) / arguments.per_device_train_batch_size)
        arguments.warmup_steps = int(WARM_UP * batches * arguments.num_train_epochs)
        arguments.mixed_precision = "no"  # a launcher's choice would stay on the model, even for measuring
        may_be_lazy &= arguments.world_size == 1  # several processes sum dense gradients
        trainer = ResumableTrainer(
            network.model,
            arguments,
            collator,
            rows,
            objective=objective,
            optimizers=(_optimizer(network, arguments.learning_rate, weight_decay, may_be_lazy), None),
            callbacks=[_Progress(advance)],
        )
        trainer.remove_callback(PrinterCallback)
        steps = checkpoints.train(trainer, settings) if checkpoints else trainer.train().global_step
    network.model.eval()
    return steps


def _optimizer(network: Network, lr: float, weight_decay: float, may_be_lazy: bool) -> AdamW | None:
    """None leaves it to Trainer. Its AdamW would spare biases and norms their decay, and torch's does not."""
    weights = [weight for weight in network.model.parameters() if weight.requires_grad]
    table = trained_by_row(network.core.get_input_embeddings())
    if may_be_lazy and network.packed and table is not None:
        return LazyAdamW(weights, table, lr=lr, weight_decay=weight_decay)
    return AdamW(weights, lr=lr, weight_decay=weight_decay, fused=True) if weight_decay else None


class _OneDevice(TrainingArguments):
    """With several GPUs in sight, Trainer would use DataParallel."""

    @property
    def n_gpu(self) -> int:
        return min(super().n_gpu, 1)


class _Progress(TrainerCallback):
    def __init__(self, advance: Advance) -> None:
        self._advance = advance

    def on_train_begin(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        if state.global_step:
            warn(
                f"Going on from step {state.global_step:,} of {state.max_steps:,} of a run that was stopped."
            )
            self._advance(state.global_step / state.max_steps)

    def on_step_end(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        self._advance(1 / state.max_steps)
