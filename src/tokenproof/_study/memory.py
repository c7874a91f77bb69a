"""A reference model's passes, kept on disk, so that cells which ask the same of it compute that once."""

import hashlib
import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import torch

from tokenproof._models.network import Batch, Job, Network, Tensors
from tokenproof._results.output import output_file


@dataclass(frozen=True)
class Memory:
    folder: Path
    """It belongs to one model's weights."""

    def map(self, job: Job, network: Network, batches: Iterable[Batch]) -> Iterator[Tensors]:
        asked = (job.func.__qualname__, job.keywords) if isinstance(job, partial) else job.__qualname__
        for batch in batches:
            question = (asked, network.precision, network.head, {k: v.tolist() for k, v in batch.items()})
            file = self.folder / hashlib.sha256(ascii(question).encode()).hexdigest()[:32]
            if file.exists():
                yield torch.load(file, weights_only=True)
                continue
            result = job(network, batch)
            with output_file(file, overwrite=True, inputs=[]) as staging, staging.open("wb") as stream:
                torch.save(result, stream)
                stream.flush()
                os.fsync(stream.fileno())
            yield result
