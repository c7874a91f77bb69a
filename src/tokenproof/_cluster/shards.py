"""A model's passes, shared out among workers. The batches, and so the figures, are those of one process."""

from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import lru_cache
from typing import Any

import torch

from tokenproof._cluster.connection import Cluster, connected
from tokenproof._cluster.settings import ClusterSettings
from tokenproof._models.networks.batching import run_whole
from tokenproof._models.networks.classifier import Classifier
from tokenproof._models.networks.hardware import resolve_device
from tokenproof._models.networks.memory import copied, moved
from tokenproof._models.networks.network import Batch, Job, Network, Tensors

_QUEUED_PER_WORKER = 3


@contextmanager
def shared_out(classifier: Classifier, settings: ClusterSettings, device: str) -> Iterator[Classifier]:
    """The classifier as it is, unless Ray was asked for."""
    with connected(settings, device) as cluster:
        yield classifier.delegating(_Workers(cluster, classifier.network)) if cluster else classifier


class _Workers:
    def __init__(self, cluster: Cluster, network: Network) -> None:
        self._cluster = cluster
        if network.device.type != "cpu":  # a worker may have no GPU to unpickle it on
            twin = Network.of(copied(network.model, torch.device("cpu")))
            network = replace(
                network, model=twin.model, core=twin.core, packed=network.packed and twin.packed
            )
        self._network = cluster.ray.put(network)

    def map(self, job: Job, network: Network, batches: Iterable[Batch]) -> Iterator[Tensors]:
        cluster, futures = self._cluster, deque[Any]()
        device = "cuda" if cluster.gpus_each else "cpu"
        for batch in batches:
            # In a tuple, the reference reaches the worker as it is, and the model is not fetched anew.
            futures.append(cluster.submit(_run, job, (self._network, device), network.autocast, batch))
            if len(futures) >= _QUEUED_PER_WORKER * cluster.workers:
                yield cluster.result(futures.popleft())
        yield from map(cluster.result, futures)


def _run(job: Job, source: tuple[Any, str], bf16: bool, batch: Batch) -> Tensors:
    return run_whole(job, replace(_fetched(*source), autocast=bf16), batch)


@lru_cache(maxsize=1)
def _fetched(reference: Any, device: str) -> Network:
    import ray

    network: Network = ray.get(reference)
    moved(network.model, resolve_device(device))
    return network
