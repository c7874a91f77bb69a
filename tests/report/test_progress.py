"""One display covers a run, and each stage's shares add up to the whole of it."""

import pytest
from support.bag import audit, bag

import tokenproof
from tokenproof._base import progress


@pytest.mark.parametrize("terminal", ["1", "0"])
def test_a_stage_shows_its_share_and_its_time_left(monkeypatch, capsys, terminal):
    now = [0.0]
    monkeypatch.setattr(progress, "monotonic", lambda: now[0])
    monkeypatch.setenv("TTY_COMPATIBLE", terminal)
    monkeypatch.setenv("COLUMNS", "120")
    with (
        progress.progress_display(False),
        progress.progress_display(False),
        progress.stage("Working") as advance,
    ):
        for _ in range(2):
            now[0] += 20
            advance(0.25)
    output = capsys.readouterr()
    assert output.out == ""
    assert all(part in output.err for part in ("Working", "50%", "00:40"))


@pytest.mark.parametrize("command", ["manipulate", "repair", "audit"])
def test_stages_add_up(workshop, trained, monkeypatch, command):
    stages = []
    monkeypatch.setattr(progress._Display, "begin", lambda _, title: stages.append([]))
    monkeypatch.setattr(progress._Display, "advance", lambda _, share: stages[-1].append(share))
    if command == "audit":
        audit(bag(), swap="film,plot,cast", quiet=False)
    else:
        aim = {"goal": "corpus-top"} if command == "manipulate" else {"remove": "film"}
        data, held_out = workshop / "train.csv", workshop / "eval.csv"
        getattr(tokenproof, command)(trained, data, eval=held_out, limit=64, epochs=2, **aim)
    assert list(map(sum, stages)) == pytest.approx([1] * max(3, len(stages)))
