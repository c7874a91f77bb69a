"""How computing code tells of its progress without printing: it calls whoever is listening.

Work is counted in tokens read by one forward pass, so that the stages of a run can be compared.
"""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar
from typing import Protocol

Advance = Callable[[float], None]
"""Called with the share of a stage's work that has just been done."""


class Listener(Protocol):
    def stage(self, title: str, work: float) -> AbstractContextManager[Advance]: ...
    def expect(self, work: float) -> None: ...
    def followed_by(self, work: float) -> AbstractContextManager[None]: ...
    def skip(self, share: float) -> None: ...
    def note(self, text: str) -> None: ...


_listener: ContextVar[Listener | None] = ContextVar("progress_listener", default=None)


def unheard(share: float) -> None:
    """Progress that nobody is listening to."""


def stage(title: str, work: float = 0) -> AbstractContextManager[Advance]:
    """With no `work`, nothing is known of its length."""
    listener = _listener.get()
    return nullcontext(unheard) if listener is None else listener.stage(title, work)


def only_stage(title: str) -> AbstractContextManager[Advance]:
    """For a run that has no other."""
    expect(1)
    return stage(title, 1)


def skip(share: float) -> None:
    """This share of the stage was done by an earlier run, and says nothing of the speed."""
    if listener := _listener.get():
        listener.skip(share)


def expect(work: float) -> None:
    """About this much is left. A run says so again whenever it knows better."""
    if listener := _listener.get():
        listener.expect(work)


def followed_by(work: float) -> AbstractContextManager[None]:
    """Whatever the block expects, this comes after it."""
    listener = _listener.get()
    return nullcontext() if listener is None else listener.followed_by(work)


def note(text: str) -> None:
    """What has been read, or is about to be done."""
    if listener := _listener.get():
        listener.note(text)


def part_of(advance: Advance, share: float) -> Advance:
    """Progress through a part that makes up `share` of the stage."""
    return lambda done: advance(done * share)


def is_heard() -> bool:
    return _listener.get() is not None


@contextmanager
def listening(listener: Listener | None) -> Iterator[None]:
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)
