"""What the commands that write a folder do alike: claim the folder, show progress, record and publish."""

import json
import os
import sys
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from tokenproof._base.errors import InputError, flag
from tokenproof._base.options import Call, Settings
from tokenproof._base.progress import progress_display
from tokenproof._data.examples import Examples
from tokenproof._models.given import commit_of, name_of
from tokenproof._models.model import Model, attestation, fingerprint
from tokenproof._results.output import (
    MODEL,
    REPAIRED_MODEL,
    RESULT,
    TARGETS,
    claimed_folder,
    is_main_process,
    remove,
)
from tokenproof._results.publishing import files_of, write_files
from tokenproof._results.run import LIBRARIES, Run
from tokenproof._store import Identity, Scratch

if TYPE_CHECKING:
    from tokenproof._models.networks.classifier import Classifier
    from tokenproof._training.checkpoints import Checkpoints

R = TypeVar("R", bound=Run)


@dataclass(frozen=True)
class Running:
    call: Call
    """As it was made, before the run filled in any default."""
    staging: Path | None
    started: float
    scratch: Scratch
    _growing: set[str] = field(default_factory=set)

    @property
    def out(self) -> Path | None:
        return self.call.out

    @property
    def checkpoints(self) -> "Checkpoints | None":
        from tokenproof._training.checkpoints import Checkpoints  # Trainer is slow to import

        return Checkpoints(self.scratch.folder, self.scratch.afresh) if self.scratch.folder else None

    @property
    def seconds(self) -> float:
        return round(time.perf_counter() - self.started, 1)

    def record(
        self,
        settings: Settings,
        model: Model,
        data: Mapping[str, Examples | None],
        identity: Identity | None = None,
    ) -> dict[str, Any]:
        """The fields that every result has. `data` is by the name of its argument.

        `identity` is the model's fingerprint, if the run has taken it already.
        """
        settings = settings.with_defaults(max_length=model.length_limit)
        left_open = type(settings).model_fields.keys() - self.call.given()
        return {
            "settings": settings.stored(),
            "resolved": [name for name in ("max_length", "precision", "method") if name in left_open],
            "environment": {
                **versions(),
                "device": str(model.device),
                "measuring_precision": model.precision,
                **attestation(model, identity or fingerprint(model)),
                **self._provenance(data, model),
            },
            "repairable": model.is_trainable,
            "seconds": self.seconds,
            "out": self.out if self.staging else None,
        }

    def record_training(
        self,
        settings: Settings,
        trained: "Classifier",
        data: Mapping[str, Examples | None],
        bf16: bool,
        identity: Identity | None = None,
    ) -> dict[str, Any]:
        """The fields that every result with a trained model has, but for `training`."""
        fields = self.record(settings, trained, data, identity)
        fields["environment"]["training_precision"] = "bf16" if bf16 else "fp32"
        live = {"model": trained.network.model, "tokenizer": trained.tokenizer}
        return fields | live | {"labels": list(trained.head.labels)}

    def _provenance(self, data: Mapping[str, Examples | None], model: Model) -> dict[str, str]:
        facts: dict[str, str] = {}
        for argument, given in self.call.inputs().items():
            is_model = self.call.option(argument).kind in ("model", "any model")
            # A server may call its model by a hub name, and hold other weights than this machine's copy.
            is_loaded = argument != "model" or not model.caller
            if is_model and is_loaded and (name := name_of(given)) and (commit := commit_of(name)):
                facts[f"{argument}_revision"] = commit
        for argument, examples in data.items():
            if examples:
                facts |= {f"{argument}_read": examples.description, f"{argument}_sha256": examples.sha256}
        return facts

    def append(self, name: str, text: str) -> None:
        """To a file that shows while the run lasts. An earlier run goes, as this one is known to work."""
        if self.out is None:
            return
        if name not in self._growing:
            self._growing.add(name)
            for file in reversed(_replaced_by(self.call.command, self.out)):
                remove(self.out / file)
        with (self.out / name).open("ab") as stream:
            stream.write(text.encode())

    def publish(self, result: R) -> R:
        if self.staging:
            write_files(result, self.staging)
        return result


@contextmanager
def running(call: Call) -> Iterator[Running]:
    started, out, kind = time.perf_counter(), call.out, call.command
    trains = MODEL in files_of(kind)
    if out and not trains and os.path.exists(out / MODEL):
        raise InputError(
            f"{out} holds a model, whose results must stay with it. Pass a different {flag.out}."
        )
    scratch = Scratch(out and out / (".checkpoints" if trains else f".resume-{kind}"), call.overwrite)
    only_helps = trains and not is_main_process()  # the first process writes
    claim = (
        claimed_folder(out, _replaced_by(kind, out), scratch, _read_from(call.inputs()))
        if out and not only_helps
        else nullcontext()
    )
    with claim as staging, progress_display(call.quiet or only_helps):
        yield Running(call, staging, started, scratch)


def _replaced_by(kind: str, out: Path) -> list[str]:
    """The files of another command's run, such as its summary, must not pass for this one's."""
    others = {TARGETS}
    with suppress(OSError, KeyError, TypeError, ValueError):
        others |= files_of(json.loads((out / RESULT).read_bytes())["kind"]).keys() - {MODEL, REPAIRED_MODEL}
    return [*sorted(others - files_of(kind).keys()), *files_of(kind)]


def _read_from(inputs: Mapping[str, Any]) -> list[Any]:
    """An earlier audit is named by its folder, and read from its result."""
    audits = (inputs.get(name) for name in ("since", "from_audit"))
    return [*inputs.values(), *(Path(one, RESULT) for one in audits if isinstance(one, str | os.PathLike))]


def versions() -> dict[str, str]:
    """Of the libraries that can have had a part in the run."""
    used = {name: version(name) for name in LIBRARIES if name in sys.modules}
    return {"date": datetime.now(UTC).date().isoformat(), **used}
