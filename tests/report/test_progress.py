"""One display covers a run, and its time left is for all of it."""

import contextlib

import pytest
from support.bag import audit, bag

import tokenproof
from tokenproof._progress import expect, followed_by, listening, only_stage, skip, stage
from tokenproof._report import progress


@pytest.fixture
def clock(monkeypatch):
    now = [0.0]
    monkeypatch.setattr(progress, "monotonic", lambda: now[0])
    return now


@pytest.mark.parametrize("terminal", ["1", "0"])
def test_the_time_left_counts_the_stages_to_come(monkeypatch, capsys, clock, terminal):
    monkeypatch.setenv("TTY_COMPATIBLE", terminal)
    monkeypatch.setenv("COLUMNS", "120")
    with progress.progress_display(True), followed_by(300), progress.progress_display(True):
        expect(200)
        with stage("Working", 100) as advance:
            clock[0] += 20
            advance(0.5)
    output = capsys.readouterr()
    assert output.out == ""
    assert "Working: 50%" in output.err
    assert "0:20 so far, about 3:00 left in all" in output.err


def test_resumed_work_is_no_sign_of_speed_and_an_outgrown_plan_gives_no_time(capsys, clock):
    with progress.progress_display(True):
        with only_stage("Resumed") as advance:
            skip(0.8)
            clock[0] += 20
            advance(0.1)
        with stage("Unplanned", 5) as advance:
            clock[0] += 20
            advance(0.1)
    assert capsys.readouterr().err.splitlines() == [
        "Resumed: 90%. 0:20 so far, about 0:20 left in all.",
        "Unplanned: 10%. 0:40 so far, the time left is not known.",
    ]


class Ledger:
    """Each stage's title, work and shares, and each forecast of the work in all."""

    def __init__(self):
        self.stages, self.forecasts, self.reserved = [], [], 0

    def stage(self, title, work):
        self.stages.append((title, work, shares := []))
        return contextlib.nullcontext(shares.append)

    def expect(self, work):
        self.forecasts.append(self.work + work + self.reserved)

    @contextlib.contextmanager
    def followed_by(self, work):
        self.reserved += work
        yield
        self.reserved -= work

    def note(self, text):
        pass

    @property
    def work(self):
        return sum(work for _, work, _ in self.stages)


@pytest.mark.parametrize("command", ["manipulate", "repair", "audit"])
def test_stages_add_up_and_every_forecast_is_near_the_work_that_follows(workshop, trained, command):
    data, held_out = workshop / "train.csv", workshop / "eval.csv"
    with listening(ledger := Ledger()):
        if command == "audit":
            audit(bag(), swap="film,plot,cast", progress=True)
        else:
            aim = {"goal": "corpus-top"} if command == "manipulate" else {"remove": "film"}
            getattr(tokenproof, command)(trained, data, eval=held_out, limit=64, epochs=2, **aim)
    assert [sum(shares) for *_, shares in ledger.stages] == pytest.approx([1] * len(ledger.stages))
    assert ledger.forecasts == pytest.approx([ledger.work] * max(1, len(ledger.forecasts)), rel=0.35)
