"""The state of a long training, kept every few minutes so that the same command can go on from it."""

import hashlib
import math
import shutil
import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, is_dataclass
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError
from safetensors.torch import load_file, save_file
from transformers import Trainer, TrainerCallback, TrainerState
from transformers.trainer import TRAINER_STATE_NAME
from transformers.utils import SAFE_WEIGHTS_NAME

from tokenproof._base.errors import first_line, warn
from tokenproof._base.settings import LoopSettings
from tokenproof._models.networks.batching import predict
from tokenproof._models.networks.network import Network
from tokenproof._models.networks.provenance import warning_card
from tokenproof._probing.fingerprint import fingerprint
from tokenproof._store.identity import Identity, agree, another_run
from tokenproof._training import processes

SECONDS_APART = 300
_IDENTITY, _PARTIAL, _PREFIX, _TRAINED = "identity.json", "partial", "step-", "-trained"
_FIGURES = "figures.npy"
_ROWS_ASKED = 64


@dataclass(frozen=True)
class _Start:
    """What a training starts from."""

    identity: Identity
    figures: np.ndarray
    """What may differ by rounding: the model's answers to some rows, and values such as a reference's."""

    @classmethod
    def of(cls, network: Network, trainer: Trainer, settings: LoopSettings) -> "_Start":
        rows, digest = trainer.train_dataset, hashlib.sha256()
        asked = [{"input_ids": row["input_ids"]} for row in rows[:: math.ceil(len(rows) / _ROWS_ASKED)]]
        figures = [predict(network, asked).ravel()]
        digest.update(ascii([np.asarray(row.get("labels")).tolist() for row in rows]).encode())  # even floats
        for values in _arrays_in(rows):
            if values.dtype.kind == "f":
                figures.append(values.ravel())
            else:
                digest.update(ascii(values.tolist()).encode())
        inputs = {
            **fingerprint(network).facts,
            "the rows or their targets": digest.hexdigest(),
            "the number of other processes": trainer.args.world_size - 1,
        }
        options = settings.model_dump(mode="json", exclude={"device"})
        return cls(Identity.of(inputs, options), np.concatenate(figures))

    def write(self, checkpoint: Path) -> None:
        self.identity.write(checkpoint / _IDENTITY)
        np.save(checkpoint / _FIGURES, self.figures)

    def require_same(self, checkpoint: Path, out: Path, precision: str) -> None:
        self.identity.require_same(Identity.read(checkpoint / _IDENTITY), out)
        try:
            earlier = np.load(checkpoint / _FIGURES)
        except (EOFError, OSError, ValueError):
            earlier = None
        if earlier is None or not agree(self.figures, earlier, precision, least_size=1):
            raise another_run(out, ["the answers of the model or its reference"])


@dataclass(frozen=True)
class Checkpoints:
    folder: Path
    overwrite: bool
    """Whether to start afresh."""

    def train(self, trainer: Trainer, settings: LoopSettings) -> int:
        """Returns the step count. The trained weights stay too, since measuring them may be stopped."""
        network = Network.of(trainer.model)
        start = _Start.of(network, trainer, settings)
        last = processes.firsts(self._last(start, network.precision) if trainer.args.should_save else None)
        if last and not processes.all_hold((last / _IDENTITY).exists()):
            warn(f"Not every machine can see {self.folder}, so the training starts again.")
            last = None
            if trainer.args.should_save:
                shutil.rmtree(self.folder)
        if last and last.name.endswith(_TRAINED):
            warn("Going on from the trained model of a run that was stopped.")
            trainer.model.load_state_dict(load_file(last / SAFE_WEIGHTS_NAME))
            return TrainerState.load_from_json(last / TRAINER_STATE_NAME).global_step
        saver = _Saver(trainer, self.folder, start, warning_card(network.core.config))
        trainer.add_callback(saver)
        steps = trainer.train(resume_from_checkpoint=str(last) if last else None).global_step
        saver.save(is_trained=True)
        return steps

    def _last(self, start: _Start, precision: str) -> Path | None:
        if self.overwrite:
            shutil.rmtree(self.folder, ignore_errors=True)
        if last := max(self.folder.glob(f"{_PREFIX}*"), default=None):
            start.require_same(last, self.folder.parent, precision)
        return last


class _Saver(TrainerCallback):
    """Writes what Trainer resumes from, but whole or not at all, and under the weights' live names.

    Trainer's own checkpoints rename some weights, as `save_pretrained` does, and it skips those on loading.
    """

    def __init__(self, trainer: Trainer, folder: Path, start: _Start, warning: str) -> None:
        self._trainer, self._folder, self._start, self._warning = trainer, folder, start, warning
        self._saved = time.monotonic()

    def on_step_end(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        is_due = processes.firsts(time.monotonic() - self._saved >= SECONDS_APART)
        # Resumed after its last step, a run of a fractional number of epochs would take one more.
        if is_due and state.global_step < state.max_steps:
            self.save(is_trained=False)

    def save(self, *, is_trained: bool) -> None:
        args, partial = self._trainer.args, self._folder / _PARTIAL
        name = f"{_PREFIX}{self._trainer.state.global_step:012}{_TRAINED * is_trained}"
        try:
            self._trainer._save_rng_state(str(partial))  # each process has its own
            self._trainer.accelerator.wait_for_everyone()
            if args.should_save:
                self._finish(partial, self._folder / name, is_trained)
        except (RuntimeError, SafetensorError) as error:  # their ways of reporting a full disk
            raise OSError(first_line(error)) from error
        finally:
            if args.should_save:
                shutil.rmtree(partial, ignore_errors=True)
        self._saved = time.monotonic()

    def _finish(self, partial: Path, whole: Path, is_trained: bool) -> None:
        trainer, older = self._trainer, list(self._folder.glob(f"{_PREFIX}*"))
        # Copies, since safetensors refuses the one buffer in which cuDNN keeps all of an LSTM's weights.
        weights = trainer.model.state_dict()
        save_file(
            {name: weight.to("cpu", copy=True).contiguous() for name, weight in weights.items()},
            partial / SAFE_WEIGHTS_NAME,
            {"format": "pt"},
        )
        if not is_trained:
            trainer._save_optimizer_and_scheduler(str(partial))
        trainer.state.save_to_json(str(partial / TRAINER_STATE_NAME))
        self._start.write(partial)
        if self._warning:
            (partial / "README.md").write_text(self._warning, "utf-8")
        partial.rename(whole)
        for folder in older:
            shutil.rmtree(folder)


def _arrays_in(value: Any) -> Iterator[np.ndarray]:
    """All the numbers in training rows, which for a repair hold edited twins and what is wanted of them."""
    if is_dataclass(value):
        value = vars(value)
    if isinstance(value, Mapping):
        value = list(value.values())
    elif not isinstance(value, list | tuple) or not value or isinstance(value[0], int | float):
        yield np.asarray(value)
        return
    for part in value:
        yield from _arrays_in(part)
