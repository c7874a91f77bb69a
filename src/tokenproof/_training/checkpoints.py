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
from accelerate.utils import gather_object, wait_for_everyone
from safetensors import SafetensorError
from safetensors.torch import load_file, save_file
from transformers import Trainer, TrainerCallback, TrainerState
from transformers.trainer import TRAINER_STATE_NAME
from transformers.trainer_utils import PREFIX_CHECKPOINT_DIR
from transformers.utils import SAFE_WEIGHTS_NAME

from tokenproof._base.errors import first_line, warn
from tokenproof._models.networks.batching import predict
from tokenproof._models.networks.classifier import network_content
from tokenproof._models.networks.network import Network
from tokenproof._models.networks.provenance import warning_card
from tokenproof._store import Identity, agree, require_no_other_run
from tokenproof._training.settings import LoopSettings
from tokenproof._training.slicing import SlicingTrainer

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
            "the rows or their targets": digest.hexdigest(),
            "the number of other processes": trainer.args.world_size - 1,
        }
        options = settings.model_dump(mode="json", exclude={"device"})
        return cls(
            Identity.of_run(Identity(network_content(network)), inputs, options), np.concatenate(figures)
        )

    def write(self, checkpoint: Path) -> None:
        self.identity.write(checkpoint / _IDENTITY)
        np.save(checkpoint / _FIGURES, self.figures)

    def require_same(self, checkpoint: Path, out: Path, precision: str) -> None:
        require_no_other_run(out, self.identity.differences_from(Identity.read(checkpoint / _IDENTITY)))
        try:
            earlier = np.load(checkpoint / _FIGURES)
        except (EOFError, OSError, ValueError):
            earlier = None
        if earlier is None or not agree(self.figures, earlier, precision, least_size=1):
            require_no_other_run(out, ["the answers of the model or its reference"])


@dataclass(frozen=True)
class Checkpoints:
    folder: Path
    overwrite: bool
    """Whether to start afresh."""

    def train(self, trainer: "ResumableTrainer", settings: LoopSettings) -> int:
        """Returns the step count. The trained weights stay too, since measuring them may be stopped."""
        network = Network.of(trainer.model)
        start = _Start.of(network, trainer, settings)
        last = _firsts(self._last(start, network.precision) if trainer.args.should_save else None)
        if last and not all(gather_object([(last / _IDENTITY).exists()])):
            warn(f"Not every machine can see {self.folder}, so the training starts again.")
            last = None
            if trainer.args.should_save:
                shutil.rmtree(self.folder)
        if last and last.name.endswith(_TRAINED):
            warn("Going on from the trained model of a run that was stopped.")
            trainer.model.load_state_dict(load_file(last / SAFE_WEIGHTS_NAME))
            return TrainerState.load_from_json(last / TRAINER_STATE_NAME).global_step
        saver = _Saver(self.folder, start, warning_card(network.core.config))
        trainer.add_callback(saver)
        trainer.args.output_dir = str(partial := self.folder / _PARTIAL)
        try:
            steps = trainer.train(resume_from_checkpoint=str(last) if last else None).global_step
            saver.is_writing = True
            if trainer.args.should_save:
                trainer.save_model(partial)
                trainer.state.save_to_json(str(partial / TRAINER_STATE_NAME))
                saver.keep(partial, f"{steps:012}{_TRAINED}")
        except (RuntimeError, SafetensorError) as error:
            if saver.is_writing:  # those are torch's and safetensors' ways of reporting a full disk
                raise OSError(first_line(error)) from error
            raise
        finally:
            if trainer.args.should_save:
                shutil.rmtree(partial, ignore_errors=True)
        return steps

    def _last(self, start: _Start, precision: str) -> Path | None:
        if self.overwrite:
            shutil.rmtree(self.folder, ignore_errors=True)
        if last := max(self.folder.glob(f"{_PREFIX}*"), default=None):
            start.require_same(last, self.folder.parent, precision)
        return last


class ResumableTrainer(SlicingTrainer):
    def save_model(self, output_dir: str | Path, **_: Any) -> None:
        """Under the weights' live names. `save_pretrained` renames some, which Trainer skips on loading."""
        if self.args.should_save:
            Path(output_dir).mkdir(parents=True, exist_ok=True)
            # Copies, since safetensors refuses the one buffer in which cuDNN keeps all of an LSTM's weights.
            weights = self.model.state_dict()
            copies = {name: weight.to("cpu", copy=True).contiguous() for name, weight in weights.items()}
            save_file(copies, Path(output_dir, SAFE_WEIGHTS_NAME), {"format": "pt"})


class _Saver(TrainerCallback):
    """Tells Trainer when to write a checkpoint, and lets it replace the last one only once it is whole."""

    def __init__(self, folder: Path, start: _Start, warning: str) -> None:
        self._folder, self._start, self._warning = folder, start, warning
        self._saved, self.is_writing = time.monotonic(), False

    def on_step_end(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        is_due = _firsts(time.monotonic() - self._saved >= SECONDS_APART)
        # Resumed after its last step, a run of a fractional number of epochs would take one more.
        control.should_save = self.is_writing = is_due and state.global_step < state.max_steps

    def on_save(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        wait_for_everyone()  # each process writes its own random state
        if args.should_save:
            written = Path(args.output_dir, f"{PREFIX_CHECKPOINT_DIR}-{state.global_step}")
            self.keep(written, f"{state.global_step:012}")
        self._saved, self.is_writing = time.monotonic(), False

    def keep(self, written: Path, step: str) -> None:
        older = list(self._folder.glob(f"{_PREFIX}*"))
        self._start.write(written)
        if self._warning:
            (written / "README.md").write_text(self._warning, "utf-8")
        written.rename(self._folder / f"{_PREFIX}{step}")
        for folder in older:
            shutil.rmtree(folder)


def _firsts(value: Any) -> Any:
    """The first process's, on all of them."""
    return gather_object([value])[0]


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
