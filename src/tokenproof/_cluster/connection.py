"""Starting a private Ray instance, or joining a cluster, for the length of one call."""

import logging
import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any

from tokenproof._base.errors import InputError, first_line, flag
from tokenproof._cluster.settings import ClusterSettings

_MOST_WORKER_CPUS = 4  # past this, more workers gain more than more threads do
_RETRIES = 3

_QUIET = {"logging_level": logging.ERROR, "log_to_driver": False}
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
                f"A worker was lost for good: {first_line(error)}. If memory ran out, raise "
                f"{flag.worker_cpus} so that fewer run at once."
            ) from error


@contextmanager
def connected(settings: ClusterSettings, device: str) -> Iterator[Cluster | None]:
    """None if Ray was not asked for. A connection that the caller has made already is used, and left open."""
    if not (settings.ray or settings.ray_address):
        yield None
        return
    if settings.ray and settings.ray_address:
        raise InputError(
            f"{flag.ray} starts an instance here, and {flag.ray_address} joins another. Pass only one."
        )
    try:
        import ray
    except ImportError:
        raise InputError("Ray is not installed. Install it with: pip install 'tokenproof[ray]'") from None
    with ExitStack() as undo:
        if not ray.is_initialized():
            _report_to_standard_error(undo)
            undo.callback(ray.shutdown)
            if settings.ray_address:
                _join(ray, settings.ray_address)
            else:
                _start_private(ray)
        yield _cluster(ray, settings.worker_cpus, device)


def _join(ray: Any, address: str) -> None:
    try:
        ray.init(address, **_QUIET)
    except (ConnectionError, ImportError, RuntimeError, ValueError) as error:
        raise InputError(
            f"Cannot join Ray at {address}: {first_line(error)}. Check {flag.ray_address}."
        ) from error


def _start_private(ray: Any) -> None:
    """On loopback, with no dashboard and no usage reporting."""
    from ray._private import node, ray_constants

    with ExitStack() as undo:
        undo.callback(os.environ.update, {name: os.environ[name] for name in _PRIVATE if name in os.environ})
        for name, value in _PRIVATE.items():
            os.environ[name] = value
            undo.callback(os.environ.pop, name)
        _override(undo, ray_constants, "ENABLE_RAY_CLUSTER", False)  # read when Ray was imported
        # Even with both switched off, Ray starts a process that asks the cloud's metadata service who it is.
        _override(undo, node.Node, "start_api_server", lambda *_, **__: None)
        # It would ask that service about a TPU too, if it found one.
        ray.init("local", include_dashboard=False, resources={"TPU": 0}, **_QUIET)


def _report_to_standard_error(undo: ExitStack) -> None:
    """Ray tells of a lost worker on standard output, where `explain` writes its rows."""
    from ray._private import worker

    report = worker.print_to_stdstream
    _override(
        undo,
        worker,
        "print_to_stdstream",
        lambda data, ignore_prefix: report({**data, "is_err": True}, ignore_prefix),
    )


def _override(undo: ExitStack, owner: object, name: str, value: object) -> None:
    """For what Ray has no setting for. If a release renames it, this fails, and nothing starts unguarded."""
    undo.callback(setattr, owner, name, getattr(owner, name))
    setattr(owner, name, value)


def _cluster(ray: Any, asked: int | None, device: str) -> Cluster:
    nodes = [node["Resources"] for node in ray.nodes() if node["Alive"]]
    most = int(max(node.get("CPU", 0) for node in nodes))
    gpus = int(sum(node.get("GPU", 0) for node in nodes))
    if asked and asked > most > 0:
        raise InputError(
            f"No machine of the cluster has {asked} CPUs. Pass {flag(worker_cpus=most)} or fewer."
        )
    if gpus and device != "cpu":
        # Ray also counts Apple's GPUs, and those that this build of torch cannot use.
        on_gpus = Cluster(ray, cpus_each=asked or 1, gpus_each=1, workers=gpus)
        if on_gpus.result(on_gpus.submit(_has_cuda)):
            return on_gpus
    each = asked or max(1, min(_MOST_WORKER_CPUS, most // 2))
    workers = sum(int(node.get("CPU", 0)) // each for node in nodes)
    return Cluster(ray, cpus_each=each, gpus_each=0, workers=max(1, workers))


def _has_cuda() -> bool:
    import torch

    return torch.cuda.is_available()


def _on_worker(threads: int, function: Callable[..., Any], *arguments: Any) -> Any:
    import torch

    torch.set_num_threads(threads)
    return function(*arguments)
