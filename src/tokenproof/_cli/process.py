"""What a command may tune and a library may not, since the process is its own."""

import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from tokenproof._cli.commands import Command, imported
from tokenproof._models.imported import Imported


def tune_process(command: Command, model: object) -> None:
    """Torch is imported only if the model needs it, which for the user's own object its module shows."""
    with _without_collecting():
        imported(command.work)
    if isinstance(model, Imported) and model.thing is not None and "torch" not in sys.modules:
        return
    with _without_collecting():
        import tokenproof._models.networks.sources  # noqa: F401
        from tokenproof._models.networks.kernels import keep_few_kernels
    keep_few_kernels()


@contextmanager
def _without_collecting() -> Iterator[None]:
    """The libraries make millions of lasting objects, which the collector would walk again and again."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
