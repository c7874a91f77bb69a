"""A reference model's passes, kept on disk, so that cells which ask the same of it compute that once."""

import hashlib
import os
from collections.abc import Iterable, Iterator
from functools import partial
from importlib.metadata import version
from pathlib import Path

import torch

from tokenproof._models.batching import run_whole
from tokenproof._models.network import Batch, Job, Network, Tensors
from tokenproof._results.output import output_file


class PassCache:
    """For one model, which must not change while this lives."""

    def __init__(self, folder: Path) -> None:
        self._folder, self._model = folder, ""

    def map(self, job: Job, network: Network, batches: Iterable[Batch]) -> Iterator[Tensors]:
        self._model = self._model or f"{network.digest()[:16]}-{version('tokenproof')}"
        asked = (job.func.__qualname__, job.keywords) if isinstance(job, partial) else job.__qualname__
        for batch in batches:
            question = (asked, network.precision, network.head, {k: v.tolist() for k, v in batch.items()})
            file = self._folder / self._model / hashlib.sha256(ascii(question).encode()).hexdigest()[:32]
            if file.exists():
                yield torch.load(file, weights_only=True)
                continue
            result = run_whole(job, network, batch)
            with output_file(file) as staging, staging.open("wb") as stream:
                torch.save(result, stream)
                stream.flush()
                os.fsync(stream.fileno())
            yield result
