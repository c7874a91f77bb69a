"""One display of progress for a whole run, on standard error: a bar in a terminal, and lines in a log."""

from collections.abc import Iterator
from contextlib import contextmanager
from time import monotonic

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn

from tokenproof._progress import Advance, is_heard, listening
from tokenproof._report.plain import visible
from tokenproof._report.time_left import TimeLeft

_PATIENCE_SECONDS = 0.5
_LOG_SECONDS = 15


@contextmanager
def progress_display(shown: bool) -> Iterator[None]:
    """A call that another one makes shares its display."""
    if shown and is_heard():
        yield
        return
    display = _Display(Console(stderr=True)) if shown else None
    try:
        with listening(display):
            yield
    finally:
        if display:
            display.close()


class _Display:
    def __init__(self, console: Console) -> None:
        self._console, self._left = console, TimeLeft()
        self._started = self._last_line = self._last_step = monotonic()
        self._title, self._stage_done = "", 0.0
        columns = (
            TextColumn("{task.description:<30}", markup=False),
            BarColumn(),
            TextColumn("{task.fields[times]}"),
        )
        self._bar = Progress(*columns, console=console, redirect_stdout=False, transient=True)
        self._task = self._bar.add_task("", total=1, times="")

    def note(self, text: str) -> None:
        self._console.print(visible(text), markup=False, highlight=False, emoji=False, soft_wrap=True)

    def expect(self, work: float) -> None:
        self._left.expect(work)

    @contextmanager
    def followed_by(self, work: float) -> Iterator[None]:
        self._left.reserved += work
        try:
            yield
        finally:
            self._left.reserved -= work

    @contextmanager
    def stage(self, title: str, work: float) -> Iterator[Advance]:
        self._left.begin_stage(work)
        self._title, self._stage_done, self._last_step = title, 0.0, monotonic()
        yield self._advance

    def skip(self, share: float) -> None:
        self._left.advance(share, seconds=0)
        self._stage_done, self._last_step = self._stage_done + share, monotonic()

    def close(self) -> None:
        if self._bar.live.is_started:
            self._bar.stop()

    def _advance(self, share: float) -> None:
        now = monotonic()
        self._left.advance(share, now - self._last_step)
        self._stage_done, self._last_step = self._stage_done + share, now
        doing = f"{self._title}: {self._stage_done:.0%}"
        spent, left = now - self._started, self._left.seconds
        rest = "the time left is not known" if left is None else f"about {_clock(left)} left in all"
        times = f"{_clock(spent)} so far, {rest}"
        if self._console.is_terminal or self._console.is_jupyter:
            whole_run = None if left is None else spent / (spent + left)
            self._bar.update(self._task, description=doing, completed=whole_run, times=times)
            if spent > _PATIENCE_SECONDS:  # so quick calls stay quiet
                self._bar.start()
        elif now - self._last_line >= _LOG_SECONDS:
            self._last_line = now
            self.note(f"{doing}. {times}.")


def _clock(seconds: float) -> str:
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes}:{rest:02}"
