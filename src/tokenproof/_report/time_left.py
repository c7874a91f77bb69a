"""How long a whole run still needs, from the work that it expects and the speed that it has shown."""

from dataclasses import dataclass

_SETTLING_SECONDS = 2
"""A speed that was taken over less is not believed."""


@dataclass
class TimeLeft:
    reserved: float = 0.0
    """The work that follows all that is expected."""
    _expected: float | None = None
    _done: float = 0.0
    _seconds: float = 0.0
    _stage_work: float = 0.0
    _stage_done: float = 0.0
    _stage_timed: float = 0.0
    _stage_seconds: float = 0.0

    def expect(self, work: float) -> None:
        self._expected = work

    def begin_stage(self, work: float) -> None:
        self._stage_work = work
        self._stage_done = self._stage_timed = self._stage_seconds = 0.0

    def advance(self, share: float, seconds: float) -> None:
        """`seconds` is the time that this share of the stage took: 0 if an earlier run did it."""
        work = share * self._stage_work
        self._stage_done += work
        if self._expected is not None:
            self._expected -= work
        if work and seconds:
            self._done += work
            self._seconds += seconds
            self._stage_seconds += seconds
            self._stage_timed += work

    @property
    def seconds(self) -> float | None:
        """None before the speed is known, and once the run has outgrown what it expected."""
        if self._expected is None or self._seconds < _SETTLING_SECONDS or not self._stage_work:
            return None
        in_stage = max(0.0, self._stage_work - self._stage_done)
        if self._expected + self.reserved < in_stage / 2:
            return None
        later = max(0.0, self._expected - in_stage) + self.reserved
        pace = self._seconds / self._done
        has_its_pace = self._stage_seconds >= _SETTLING_SECONDS
        stage_pace = self._stage_seconds / self._stage_timed if has_its_pace else pace
        return in_stage * stage_pace + later * pace
