"""A reference model's passes, kept on disk, so that cells which ask the same of it compute that once."""

import os
import shutil
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path

import torch
from torch import Tensor

from tokenproof._models.networks.batching import run_whole
from tokenproof._models.networks.network import Batch, Job, Network, Tensors
from tokenproof._probing.fingerprint import fingerprint
from tokenproof._results.output import output_file
from tokenproof._store.identity import SpotCheck, agree, digest_of


class PassCache:
    """For one model, which must not change while this lives."""

    def __init__(self, folder: Path) -> None:
        self._folder, self._model, self._spot_check = folder, "", SpotCheck()

    def map(self, job: Job, network: Network, batches: Iterable[Batch]) -> Iterator[Tensors]:
        self._model = self._model or digest_of(fingerprint(network))[:16]
        folder = self._folder / self._model
        asked = (job.func.__qualname__, job.keywords) if isinstance(job, partial) else job.__qualname__
        question = digest_of((asked, network.precision, network.head))
        passes = [
            (batch, folder / digest_of((question, {k: v.tolist() for k, v in batch.items()}))[:32])
            for batch in batches
        ]
        # The libraries that compute a pass may have changed, though the model has not.
        if not all(
            _is_alike(run_whole(job, network, batch), torch.load(file, weights_only=True), network.precision)
            for batch, file in passes
            if file.exists() and self._spot_check.picks([question])
        ):
            shutil.rmtree(folder, ignore_errors=True)
        for batch, file in passes:
            if file.exists():
                yield torch.load(file, weights_only=True)
                continue
            result = run_whole(job, network, batch)
            with output_file(file) as staging, staging.open("wb") as stream:
                torch.save(result, stream)
                stream.flush()
                os.fsync(stream.fileno())
            yield result


def _is_alike(now: Tensors | Tensor, earlier: Tensors | Tensor, precision: str) -> bool:
    if isinstance(now, dict) and isinstance(earlier, dict):
        return now.keys() == earlier.keys() and all(_is_alike(now[k], earlier[k], precision) for k in now)
    if isinstance(now, Tensor) and isinstance(earlier, Tensor):
        return agree(now.double(), earlier.double(), precision)
    return False
