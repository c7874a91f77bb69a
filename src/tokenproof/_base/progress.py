"""Progress, on standard error: a bar in a terminal, and lines in a log.

Code that computes only tells of its stages. Nothing is shown unless a call has opened a display.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from time import monotonic
from typing import TypeVar

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn

from tokenproof._base.plain import visible

T = TypeVar("T")

Advance = Callable[[float], None]
"""Called with the share of a stage's work that has just been done."""

_PATIENCE_SECONDS = 0.5  # so that quick calls stay quiet
_LOG_SECONDS = 15


class _Display:
    def __init__(self) -> None:
        self.console = Console(stderr=True)
        title, time_left = TextColumn("{task.description:<30}", markup=False), TimeRemainingColumn(True)
        columns = (title, BarColumn(), TaskProgressColumn(), time_left)
        self.bar = Progress(
            *columns, console=self.console, redirect_stdout=False, transient=True, get_time=monotonic
        )
        self._task, self._time_left = self.bar.add_task("", total=1), time_left
        self._started = self._last_line = monotonic()

    def begin(self, title: str) -> None:
        self.bar.reset(self._task, description=title)

    def advance(self, share: float) -> None:
        self.bar.advance(self._task, share)
        now, (task,) = monotonic(), self.bar.tasks
        if self.console.is_terminal or self.console.is_jupyter:
            if now - self._started > _PATIENCE_SECONDS:
                self.bar.start()
        elif now - self._last_line >= _LOG_SECONDS:
            self._last_line = now
            left = f", about {self._time_left.render(task)} left" if task.time_remaining else ""
            note(f"{task.description}: {task.completed:.0%}{left}.")


_display: ContextVar[_Display | None] = ContextVar("display", default=None)


@contextmanager
def progress_display(quiet: bool) -> Iterator[None]:
    """A call that another one makes shares its display."""
    outer = _display.get()
    display = None if quiet else outer or _Display()
    token = _display.set(display)
    try:
        yield
    finally:
        _display.reset(token)
        if display and not outer and display.bar.live.is_started:
            display.bar.stop()


@contextmanager
def stage(title: str) -> Iterator[Advance]:
    if display := _display.get():
        display.begin(title)
    yield display.advance if display else unheard


def note(text: str) -> None:
    """What has been read, or is about to be done."""
    if display := _display.get():
        display.console.print(visible(text), markup=False, highlight=False, emoji=False, soft_wrap=True)


def unheard(share: float) -> None:
    """Progress that nobody is shown."""


def part_of(advance: Advance, share: float) -> Advance:
    """Progress through a part that makes up `share` of the stage."""
    return lambda done: advance(done * share)


def in_batches(items: Sequence[T], size: int, advance: Advance = unheard) -> Iterator[Sequence[T]]:
    """Each counts as done when the next is asked for."""
    for start in range(0, len(items), size):
        yield (batch := items[start : start + size])
        advance(len(batch) / len(items))
