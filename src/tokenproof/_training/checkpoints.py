"""The state of a long training, kept every few minutes so that the same command can go on from it."""

import hashlib
import json
import shutil
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError
from safetensors.torch import save_model
from transformers import Trainer, TrainerCallback
from transformers.trainer import TRAINER_STATE_NAME
from transformers.utils import SAFE_WEIGHTS_NAME

from tokenproof._errors import InputError, first_line
from tokenproof._models.network import Network
from tokenproof._models.provenance import warning_card
from tokenproof._settings import LoopSettings

SECONDS_APART = 300
_IDENTITY, _PARTIAL, _PREFIX = "identity.json", "partial", "step-"
_TAUGHT = ("input_ids", "labels", "target_mask")

Identity = dict[str, Any]


@dataclass(frozen=True)
class Checkpoints:
    folder: Path
    overwrite: bool
    """Whether those of a different run may be discarded."""

    def train(self, trainer: Trainer, settings: LoopSettings) -> Any:
        network = Network.of(trainer.model)
        identity = _identity(network, trainer.train_dataset, settings)
        last = self._last(identity)
        trainer.add_callback(_Saver(trainer, self.folder, identity, warning_card(network.core.config)))
        return trainer.train(resume_from_checkpoint=str(last) if last else None)

    def _last(self, identity: Identity) -> Path | None:
        last = max(self.folder.glob(f"{_PREFIX}*"), default=None)
        if last is None:
            return None
        try:
            earlier = dict(json.loads((last / _IDENTITY).read_bytes()))
        except (OSError, TypeError, ValueError):
            fault = "is damaged"
        else:
            if not (changed := [name for name, value in identity.items() if earlier.get(name) != value]):
                return last
            fault = f"differs in {', '.join(changed)}"
        if not self.overwrite:
            raise InputError(
                f"{self.folder.parent} holds an unfinished training that {fault}. Repeat that run's command "
                "to finish it, pass a different --out, or pass --overwrite to start again."
            )
        shutil.rmtree(self.folder)
        return None


class _Saver(TrainerCallback):
    """Writes what Trainer resumes from, but whole or not at all, and under the weights' live names.

    Trainer's own checkpoints rename some weights, as `save_pretrained` does, and it skips those on loading.
    """

    def __init__(self, trainer: Trainer, folder: Path, identity: Identity, warning: str) -> None:
        self._trainer, self._folder, self._identity, self._warning = trainer, folder, identity, warning
        self._saved = time.monotonic()

    def on_step_end(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        # Resumed after its last step, a run of a fractional number of epochs would take one more.
        if time.monotonic() - self._saved < SECONDS_APART or state.global_step == state.max_steps:
            return
        partial, older = self._folder / _PARTIAL, list(self._folder.glob(f"{_PREFIX}*"))
        try:
            self._write(partial)
            partial.rename(self._folder / f"{_PREFIX}{state.global_step:012}")
        except (RuntimeError, SafetensorError) as error:  # their ways of reporting a full disk
            raise OSError(first_line(error)) from error
        finally:
            shutil.rmtree(partial, ignore_errors=True)
        for folder in older:
            shutil.rmtree(folder)
        self._saved = time.monotonic()

    def _write(self, folder: Path) -> None:
        trainer = self._trainer
        folder.mkdir(parents=True, exist_ok=True)
        save_model(trainer.model, str(folder / SAFE_WEIGHTS_NAME))
        trainer._save_optimizer_and_scheduler(str(folder))
        trainer._save_rng_state(str(folder))
        trainer.state.save_to_json(str(folder / TRAINER_STATE_NAME))
        (folder / _IDENTITY).write_text(json.dumps(self._identity), "ascii")
        if self._warning:
            (folder / "README.md").write_text(self._warning, "utf-8")


def _identity(network: Network, rows: Sequence[Mapping[str, Any]], settings: LoopSettings) -> Identity:
    """What the training depends on, under names that a user knows."""
    digest = hashlib.sha256()
    for row in rows:
        digest.update(ascii([torch.as_tensor(row[key]).tolist() for key in _TAUGHT if key in row]).encode())
    options = settings.model_dump(mode="json", exclude={"device"})
    return {
        "tokenproof's version": version("tokenproof"),
        "the model": network.digest(),
        "the rows or their targets": digest.hexdigest(),
        **{"--" + name.replace("_", "-"): value for name, value in options.items()},
    }
