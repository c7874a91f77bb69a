"""Results as data frames and CSV, with the user's IDs."""

from functools import partial

import pandas as pd
import pytest
from support import linear, planted

import tokenproof

ROWS = [{**row, "ticket": f"00{n}"} for n, row in enumerate(planted.rows_with((0.2, ["oak"]), count=130))]


def test_an_audits_lists_are_frames_and_files_that_carry_the_ids(tmp_path):
    options = {"swap": "oak,=elm,ash", "id_column": "ticket", "min_accuracy": 0.5, "out": tmp_path}
    planted.audit(planted.with_weights(oak=9), ROWS, **options)
    result = tokenproof.load_result(tmp_path)
    assert result.to_frame().word.tolist() == [entry.word for entry in result.reliance]
    assert result.to_frame("swaps").effect.tolist() == [swap.effect for swap in result.swaps]
    assert result.to_frame("triggers").columns[0] == "word"

    examples = pd.read_csv(tmp_path / "tables" / "examples.csv", dtype={"id": str})
    assert len(examples) == len(result.to_frame("examples")) > 0
    assert examples.id.tolist() == [ROWS[row]["ticket"] for row in examples.row]
    assert "'=elm" in pd.read_csv(tmp_path / "tables" / "swaps.csv").word.tolist()
    assert not (tmp_path / "tables" / "triggers.csv").exists()
    with pytest.raises(tokenproof.InputError, match=r"Choose one of: .*reliance"):
        result.to_frame("swap")


def test_every_text_that_misled_is_in_a_table_under_its_id():
    rows = [{"text": None, "ticket": "none"}, *ROWS]
    explainers = {"mute": partial(linear.contributions, muted=["awful"])}
    plain = [{**row, "text": row["text"] and row["text"].replace("oak", "film")} for row in rows]
    with pytest.warns(tokenproof.TokenproofWarning, match="is left out"):
        misled = linear.audit(data=plain, explainers=explainers, id_column="ticket").to_frame("misled")
    assert misled.id.tolist() == [row["ticket"] for row in ROWS if "awful" in row["text"]]
    assert set(zip(misled.cause, misled.word, strict=True)) == {("missed", "awful")}


def test_tables_of_rows_take_the_index_of_the_frame_that_was_read():
    frame = pd.DataFrame(ROWS[:20], index=range(140, 100, -2))
    words = tokenproof.explain(linear.model, frame, classes=linear.CLASSES, quiet=True)[3:].to_frame()
    assert words.groupby(level=0, sort=False).word.agg(" ".join).to_dict() == frame.text[3:].to_dict()
    examples = linear.audit(data=frame, method="none").to_frame("examples")
    assert len(examples) > 0
    assert examples.text.tolist() == frame.text[examples.index].tolist()


def test_explanations_are_a_row_for_each_word(tmp_path):
    rows = [{"text": "a good\n= film", "key": 7.0}, {"text": "awful", "key": None}]
    options = {"classes": linear.CLASSES, "id_column": "key", "out": tmp_path / "scores.csv"}
    explanations = tokenproof.explain(linear.model, rows, quiet=True, **options)
    frame = explanations.to_frame()
    assert frame[["id", "word"]].to_numpy().tolist()[1:] == [
        ["7", "good"],
        ["7", "="],
        ["7", "film"],
        ["", "awful"],
    ]
    assert frame.score[1] == pytest.approx(3, abs=1e-4)
    stored = pd.read_csv(tmp_path / "scores.csv")
    assert (stored.word[2], stored.score.tolist()) == ("'=", pytest.approx(frame.score.tolist()))
    assert explanations[0].to_dict()["id"] == "7"
    assert len(explanations[1].to_frame()) == 1
