"""Running cells after their references, one at a time or on a cluster."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any, TypeVar

from tokenproof._base.errors import InputError
from tokenproof._cluster.connection import Cluster

T = TypeVar("T")


def finished(
    work: Mapping[str, Callable[[], T]], needs: Mapping[str, str], cluster: Cluster | None
) -> Iterator[tuple[str, T | str]]:
    """Each name as it ends, with its result or the cause of its failure. `needs` names what goes first."""
    waiting, failed = dict(work), set[str]()
    running: dict[Any, str] = {}
    while waiting or running:
        ready = [name for name in waiting if needs.get(name) not in (*waiting, *running.values())]
        if doomed := [name for name in ready if needs.get(name) in failed]:
            name, outcome = doomed[0], "Its reference could not be trained."
            del waiting[name]
        elif cluster is None:
            name = ready[0]
            outcome = _attempt(waiting.pop(name))
        else:
            running |= {cluster.submit(_attempt, waiting.pop(name)): name for name in ready}
            (future,), _ = cluster.ray.wait(list(running))
            name = running.pop(future)
            outcome = _attempt(lambda: cluster.result(future))  # noqa: B023
        if isinstance(outcome, str):
            failed.add(name)
        yield name, outcome


def _attempt(work: Callable[[], Any]) -> Any:
    try:
        return work()
    except InputError as error:
        return str(error)
    except Exception as error:  # whatever goes wrong in one cell must not cost the others
        return f"{type(error).__name__}: {error}"
