"""Starting a private Ray instance, or joining a cluster, for the length of one call."""

import logging
import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any
from unittest import mock

import torch

from tokenproof._base.errors import InputError, first_line
from tokenproof._base.settings import ClusterSettings

_MOST_WORKER_CPUS = 4  # past this, more workers gain more than more threads do
_RETRIES = 3

_PRIVATE = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # on every system, this keeps Ray's ports on loopback
}


@dataclass(frozen=True)
class Cluster:
    ray: Any
    cpus_each: int
    gpus_each: int
    workers: int

    def submit(self, function: Callable[..., Any], *arguments: Any) -> Any:
        """A future. If its worker dies, the call is made again on another."""
        resources = {"num_cpus": self.cpus_each, "num_gpus": self.gpus_each, "max_retries": _RETRIES}
        # A GPU's worker would otherwise be replaced after every call, and lose its model.
        task = self.ray.remote(max_calls=0, **resources)(_on_worker)
        return task.remote(self.cpus_each, function, *arguments)

    def result(self, future: Any) -> Any:
        try:
            return self.ray.get(future)
        except self.ray.exceptions.RayTaskError as error:
            if isinstance(error.cause, InputError):
                raise error.cause from None
            raise
        except self.ray.exceptions.RayError as error:
            raise InputError(
                f"A worker was lost for good: {first_line(error)}. If memory ran out, raise --worker-cpus "
                "so that fewer run at once."
            ) from error


@contextmanager
def connected(settings: ClusterSettings, device: str) -> Iterator[Cluster | None]:
    """None if Ray was not asked for. A connection that the caller has made already is used, and left open."""
    if not (settings.ray or settings.ray_address):
        yield None
        return
    if settings.ray and settings.ray_address:
        raise InputError("--ray starts an instance here, and --ray-address joins another. Pass only one.")
    try:
        import ray
    except ImportError:
        raise InputError("Ray is not installed. Install it with: pip install 'tokenproof[ray]'") from None
    with ExitStack() as undo:
        if not ray.is_initialized():
            undo.enter_context(_reporting_to_standard_error(ray))
            undo.callback(ray.shutdown)
            _start(ray, settings.ray_address)
        yield _cluster(ray, settings.worker_cpus, device)


def _start_private(ray: Any, **options: Any) -> None:
    """On loopback, with no dashboard and no usage reporting."""
    with (
        mock.patch.dict(os.environ, _PRIVATE),
        mock.patch("ray._private.ray_constants.ENABLE_RAY_CLUSTER", False),  # read when Ray was imported
        # Even with both switched off, Ray starts a process that asks the cloud's metadata service who it is.
        mock.patch("ray._private.node.Node.start_api_server"),
    ):
        ray.init("local", include_dashboard=False, **options)


def _reporting_to_standard_error(ray: Any) -> Any:
    """Ray tells of a lost worker on standard output, where `explain` writes its rows."""
    report = ray._private.worker.print_to_stdstream
    return mock.patch.object(
        ray._private.worker,
        "print_to_stdstream",
        lambda data, ignore_prefix: report({**data, "is_err": True}, ignore_prefix),
    )


def _start(ray: Any, address: str | None) -> None:
    quiet: dict[str, Any] = {"logging_level": logging.ERROR, "log_to_driver": False}
    if address is None:
        _start_private(ray, **quiet)
        return
    try:
        ray.init(address, **quiet)
    except (ConnectionError, ImportError, RuntimeError, ValueError) as error:
        raise InputError(
            f"Cannot join Ray at {address}: {first_line(error)}. Check --ray-address."
        ) from error


def _cluster(ray: Any, asked: int | None, device: str) -> Cluster:
    nodes = [node["Resources"] for node in ray.nodes() if node["Alive"]]
    most = int(max(node.get("CPU", 0) for node in nodes))
    gpus = int(sum(node.get("GPU", 0) for node in nodes))
    if asked and asked > most > 0:
        raise InputError(f"No machine of the cluster has {asked} CPUs. Pass --worker-cpus {most} or fewer.")
    if gpus and device != "cpu":
        # Ray also counts Apple's GPUs, and those that this build of torch cannot use.
        on_gpus = Cluster(ray, cpus_each=asked or 1, gpus_each=1, workers=gpus)
        if on_gpus.result(on_gpus.submit(_has_cuda)):
            return on_gpus
    each = asked or max(1, min(_MOST_WORKER_CPUS, most // 2))
    workers = sum(int(node.get("CPU", 0)) // each for node in nodes)
    return Cluster(ray, cpus_each=each, gpus_each=0, workers=max(1, workers))


def _has_cuda() -> bool:
    return torch.cuda.is_available()


def _on_worker(threads: int, function: Callable[..., Any], *arguments: Any) -> Any:
    torch.set_num_threads(threads)
    return function(*arguments)
