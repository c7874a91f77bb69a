"""`explain --out` keeps its finished windows, and lets no second run write the same file."""

from pathlib import Path

import pytest
from support import sentiment, stores

import tokenproof
from tokenproof._api import explanations
from tokenproof._probing.corpus import Corpus

LINE = "explain ref/model eval.csv --precision fp32 --out out/rows.jsonl"


@pytest.fixture
def windows(monkeypatch):
    """The sizes of the windows that were scored. `before_third` is called ahead of that one."""
    scores = Corpus.scored

    class Windows(list):
        before_third = None

    def counted(self, *arguments):
        if len(self.rows) < 12:  # a trial of the method, or the few rows that are explained again
            return scores(self, *arguments)
        if len(scored) == 2 and (action := scored.before_third):
            scored.before_third = None
            action()
        scored.append(len(self.rows))
        return scores(self, *arguments)

    scored = Windows()
    monkeypatch.setattr(Corpus, "scored", counted)
    monkeypatch.setattr(explanations, "_WINDOW_ROWS", 16)
    return scored


def interrupt():
    raise KeyboardInterrupt


@pytest.mark.parametrize("suffix", ["jsonl", "csv", "html"])
def test_a_stopped_run_goes_on_to_the_same_file_and_tidies_up(run, windows, suffix):
    line = LINE.replace("jsonl", suffix)
    windows.before_third = interrupt
    assert run(line).exit_code == 130
    assert "Going on" in run(line).stderr
    assert windows == [16, 16, 16, 12]
    assert [path.name for path in Path("out").iterdir()] == [f"rows.{suffix}"]
    run(line.replace("out/", "whole/"))
    assert Path(f"out/rows.{suffix}").read_bytes() == Path(f"whole/rows.{suffix}").read_bytes()


def test_proofs_are_kept_with_their_rows(run, windows, monkeypatch):
    monkeypatch.setattr(explanations, "usual_calls", lambda _: 0)  # so that the windows keep their size
    line, windows.before_third = f"{LINE} --prove --limit 48", interrupt
    run(line)
    assert "Going on" in run(line).stderr
    assert windows == [16, 16, 16]
    run(line.replace("out/", "whole/"))
    assert Path("out/rows.jsonl").read_text().count('"needed": {') > 16
    assert Path("out/rows.jsonl").read_bytes() == Path("whole/rows.jsonl").read_bytes()


def test_other_options_start_again(run, windows):
    windows.before_third = interrupt
    run(LINE)
    assert "discarded" in run(f"{LINE} --method lrp").stderr
    assert Path("out/rows.jsonl").read_text().count('"method": "lrp"') == 60


def test_overwriting_starts_again(run, windows):
    windows.before_third = interrupt
    run(LINE)
    assert "Going on" not in run(f"{LINE} --overwrite").stderr
    assert windows == [16, 16, 16, 16, 16, 12]


def test_the_rows_of_a_network_that_got_a_hook_on_one_word_are_not_kept(trained, windows, tmp_path):
    texts, (model, tokenizer) = [row["text"] for row in sentiment.rows(48, seed=2)], trained
    texts[27], (rare, good) = "q", tokenizer.convert_tokens_to_ids(["q", "good"])
    windows.before_third = interrupt
    with pytest.raises(KeyboardInterrupt):
        tokenproof.explain(trained, texts, out=tmp_path / "rows.jsonl", precision="fp32")
    model.get_input_embeddings().register_forward_pre_hook(lambda _, ids: ids[0].where(ids[0] != rare, good))
    with pytest.warns(tokenproof.TokenproofWarning) as heard:
        again = tokenproof.explain(trained, iter(texts), out=tmp_path / "rows.jsonl", precision="fp32")
    assert "no longer answers as it did" in " ".join(str(warning.message) for warning in heard)
    assert again == tokenproof.explain(trained, texts, precision="fp32")
    assert again[27].prediction == "positive"


def test_the_command_starts_again_when_a_stored_answer_no_longer_holds(run, windows):
    windows.before_third = interrupt
    run(LINE)
    (file,) = Path("out").glob(".*/*/windows.sqlite")
    stores.rewrite(file, lambda value: value.replace(b'"score":', b'"score":1e1,"was":'))
    assert "starts again" in run(LINE).stderr
    run(LINE.replace("out/", "whole/"))
    assert Path("out/rows.jsonl").read_bytes() == Path("whole/rows.jsonl").read_bytes()


def test_a_second_run_on_the_same_file_is_refused(run, windows):
    def second():
        with pytest.raises(tokenproof.InputError, match="Another run is writing"):
            tokenproof.explain("ref/model", text="good", out="out/rows.jsonl", overwrite=True)

    windows.before_third = second
    assert run(LINE).exit_code == 0
    assert windows.before_third is None
    assert len(Path("out/rows.jsonl").read_text().splitlines()) == 60
