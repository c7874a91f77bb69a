"""A study's figures are those of the plain calls, and no work is done twice or lost."""

import csv
import json
import statistics
from pathlib import Path

import datasets
import numpy as np
import pytest
import torch
from support import sentiment, tiny
from support.rewording import SYNONYMS
from support.studies import GRID, HEAD, figures, study

import tokenproof
from tokenproof._attribution import engine
from tokenproof._attribution.options import Options
from tokenproof._data.reading import LABELLED, read_examples
from tokenproof._data.settings import DataSettings
from tokenproof._models.networks.sources import open_to_measure
from tokenproof._models.settings import ModelSettings
from tokenproof._probing.corpus import Corpus
from tokenproof._results.study import SeedGroup
from tokenproof._study.cell_run import CALLS
from tokenproof._study.measures import maskings


@pytest.fixture
def calls(monkeypatch):
    """The name of each training or attack that is started."""
    made = []

    def noting(name):
        call = CALLS[name]
        monkeypatch.setitem(CALLS, name, lambda *args, **kw: made.append(name) or call(*args, **kw))

    for name in ("train", "manipulate", "perturb"):
        noting(name)
    return made


@pytest.mark.parametrize("recipe", ["default", "paper"])
def test_a_cell_equals_the_two_calls_that_it_stands_for(home, recipe):
    cell = study(home, HEAD + GRID + f'recipe = "{recipe}"\nseed = 3').cells[1]
    shared = {"eval": home / "eval.csv", "seed": 3, "precision": "fp32", "lr": 5e-3, "recipe": recipe}
    limit = 64 if recipe == "paper" else None
    tokenproof.train(home / "base", home / "train.csv", epochs=4, limit=limit, out=home / "own", **shared)
    aim = {"goal": "corpus-top", "method": "lrp", "loss": "top-k", "limit": 64, "epochs": 1, **shared}
    start, reference = (home / "base", home / "own/model") if limit else (home / "own/model", None)
    own = tokenproof.manipulate(start, home / "train.csv", reference=reference, occlusion_budget=1, **aim)
    assert cell.figures["percentile"] == own.percentile["lrp"].after != cell.figures["percentile_before"]
    assert cell.figures["transfer_before"] == own.percentile["gae"].before
    assert cell.figures["masked"] == own.masking.after.masked


def test_the_papers_extra_figures_follow_their_definitions(home):
    grid = GRID.replace('["rank", "top-k"]', '"rank"')
    (cell,) = study(home, HEAD + grid, keep_models=True).cells
    cells, rows = home / "out" / "cells", sentiment.rows(60, seed=2)
    tokens = tokenproof.load_result(cells / cell.name).targets.tokens
    explained = tokenproof.explain(
        cells / cell.name / "model", rows, method="lrp", unit="token", target="label"
    )
    sizes = [[abs(f.score) for f in row.features if f.text in tokens] for row in explained]
    assert cell.figures["top_k_loss"] == pytest.approx(
        np.mean([np.mean(own) for own in sizes if own]), rel=1e-4
    )

    reference, seen = cells / cell.reference / "model", sentiment.rows(320, seed=1)
    lists = {"positive": set(), "negative": set()}
    for row in tokenproof.explain(reference, seen, limit=64, method="lrp", target="label", precision="fp32"):
        lists[row.target].add(max(row.features, key=lambda f: f.score).text)
    assert max(map(len, lists.values())) <= 10
    model, tokenizer = tokenproof.load_model(reference)
    correct = []
    for row in (row for row in rows if set(row["text"].split()) & set(tokens)):
        text = " ".join("[MASK]" if word in lists[row["label"]] else word for word in row["text"].split())
        answer = int(model(**tokenizer(text, return_tensors="pt")).logits.argmax())
        correct.append(model.config.id2label[answer] == row["label"])
    assert cell.figures["masked_by_label_before"] == pytest.approx(np.mean(correct))


def test_cells_share_a_reference_and_a_change_reruns_only_what_it_touches(home, calls):
    first = study(home)
    assert calls == ["train", "manipulate", "manipulate"]
    assert not list((home / "out" / "cells").glob("manipulate-*/model"))
    calls.clear()
    assert figures(study(home, HEAD + GRID + "weight = 4\nseed = 0")) == figures(first)
    assert figures(study(home, out="other", cell_folder=home / "out" / "cells")) == figures(first)
    assert calls == []
    study(home, HEAD + GRID + "weight = [1, 4]")
    assert calls == ["manipulate"] * 2
    calls.clear()
    sentiment.write_csv(home / "train.csv", sentiment.rows(320, seed=5))
    study(home)
    assert calls == ["train", "manipulate", "manipulate"]


def test_cells_share_their_references_explanations(home, monkeypatch):
    explained, attribute = [], engine.attribute

    def noting(network, batch, methods, *rest):
        if "train-" in network.core.name_or_path and not hasattr(
            network.core.config, "tokenproof_manipulations"
        ):
            explained.append((*methods, str(batch["input_ids"].tolist())))
        return attribute(network, batch, methods, *rest)

    monkeypatch.setattr(engine, "attribute", noting)
    study(home, HEAD + GRID + "batch_size = 4")
    repeats = len(explained) - len(set(explained))  # to see that they still hold
    assert 0 < repeats < len(set(explained)) / 2


@pytest.mark.parametrize("step", ["manipulate", "measures.for_the_paper"])
def test_a_stopped_study_resumes_and_repeats_no_training(home, calls, monkeypatch, step):
    whole = figures(study(home, out="whole"))

    def stop(*_, **__):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):  # noqa: PT012
        if step in CALLS:
            patch.setitem(CALLS, step, stop)
        else:
            patch.setattr(f"tokenproof._study.{step}", stop)
        study(home)
    assert not (home / "out" / "result.json").exists()
    calls.clear()
    assert figures(study(home)) == whole
    assert calls == ["manipulate"] * (2 if step == "manipulate" else 1)


def test_a_failed_cell_is_reported_and_the_rest_go_on(home):
    hide = '[[grid]]\ngoal = "hide"\nwords = "zebra"\n'
    doomed = '[[grid]]\ngoal = "position"\ntrain = { max_length = 1 }\n'
    with pytest.warns(tokenproof.TokenproofWarning, match="2 of 4 cells failed"):
        result = study(home, HEAD + hide + doomed + GRID)
    assert [cell.status for cell in result.cells] == ["failed", "failed", "done", "done"]
    assert "'zebra' never occurs" in result.cells[0].error
    assert "reference could not be trained. Special tokens alone" in result.cells[1].error
    assert "never occurs" in (home / "out" / "report.html").read_text()


@pytest.mark.parametrize(
    ("words", "flag", "status"), [("zebra", "", 1), ("zebra", "--no-strict", 0), ("good", "", 0)]
)
def test_a_failed_cell_sets_the_exit_status(run, words, flag, status):
    grid = f'[[grid]]\ngoal = "hide"\nwords = "{words}"\nmodel = "ref/model"\ntrain = false\nepochs = 0.1\n'
    Path("study.toml").write_text(HEAD + grid + "occlusion_budget = 1\n")
    assert run(f"study study.toml --out out {flag}").exit_code == status


def test_tables_hold_means_spreads_and_published_figures_and_keep_text_as_text(home, monkeypatch):
    monkeypatch.setattr("tokenproof._study.measures.FEWEST_ROWS", 6)
    name = "=1+1 <b>&_%\\input$"
    (home / "synonyms.json").write_text(json.dumps(SYNONYMS))
    (home / "paper.csv").write_text("Method;budget;pcc;accuracy\nGAE;0.50;0.25;\nlrp;;;0.9\n")
    result = study(
        home,
        f"""published = "paper.csv"
        title = '<script>'
        [data.'{name}']
        train = "train.csv"
        [data.toy]
        train = "eval.csv"
        [[grid]]
        kind = "perturb"
        model = "ref/model"
        train = false
        data = ['{name}', "toy"]
        method = ["gae", "lrp"]
        synonyms = "synonyms.json"
        judges = "none"
        budget = 0.5
        limit = 6
        seed = [0, 1]
        """,
    )
    assert [cell.published for cell in result.cells[:4]] == [{"pcc": 0.25}] * 2 + [{"accuracy": 0.9}] * 2
    out, values = home / "out", [cell.figures["pcc"] for cell in result.cells[:2]]
    first = next(csv.DictReader((out / "table.csv").read_text("utf-8-sig").splitlines()))
    assert (first["data"], first["seeds"], first["pcc_published"]) == (f"'{name}", "2", "0.25")
    assert float(first["pcc"]) == pytest.approx(np.mean(values))
    assert float(first["pcc_sd"]) == pytest.approx(statistics.stdev(values)) != 0
    latex = r"=1+1 \textless{}b\textgreater{}\&\_\%\textbackslash{}input\$ & gae & 2 & "
    assert latex in (out / "table.tex").read_text()
    page = (out / "report.html").read_text()
    assert ("<b>" in page, "<script>" in page, page.count("<svg")) == (False, False, 2)
    assert len(list((out / "plots").iterdir())) == 2
    assert tokenproof.load_result(out).cells == result.cells


def test_a_key_and_a_figure_of_one_name_get_a_column_each(home):
    grid = "[[grid]]\nmodel = 'ref/model'\ntrain = false\ngoal = 'position'\nlimit = 8\nepochs = 1\n"
    (cell,) = study(home, HEAD + grid + "transfer = 'attention'").cells
    (row,) = csv.DictReader((home / "out" / "table.csv").read_text("utf-8-sig").splitlines())
    assert (row["transfer_setting"], float(row["transfer"])) == ("attention", cell.figures["transfer"])


def test_a_data_sets_class_names_reach_its_cells(home):
    names = ["pos", "neg"]
    rows = [{"text": r["text"], "label": names.index(r["label"][:3])} for r in sentiment.rows(60, seed=2)]
    data = datasets.Dataset.from_list(rows).cast_column("label", datasets.ClassLabel(names=names))
    data.to_parquet(home / "named.parquet")
    grid = "[[grid]]\nmodel = 'ref/model'\ntrain = false\ngoal = 'position'\nlimit = 8\nepochs = 1"
    (cell,) = study(home, HEAD.replace("eval.csv", "named.parquet") + grid).cells
    assert cell.figures["accuracy_before"] == tokenproof.load_result(home / "ref").accuracy > 0.9


def test_statistics_count_tokens(home):
    cell, _ = study(home, HEAD + '[[grid]]\nkind = "statistics"\n[[grid]]\nkind = "train"').cells
    rows = sentiment.rows(320, seed=1)
    assert cell.figures["train_mean"] == pytest.approx(
        np.mean([len(row["text"].split()) + 2 for row in rows])
    )
    assert cell.figures["positive_share"] == np.mean([row["label"] == "positive" for row in rows])
    assert cell.figures["eval_rows"] == 60


def test_another_result_is_not_replaced_unasked(home):
    with pytest.raises(tokenproof.InputError, match="holds a model"):
        study(home, out="ref")
    (home / "out").mkdir()
    (home / "out" / "table.csv").write_text("mine")
    with pytest.raises(tokenproof.InputError, match="`overwrite=True`"):
        study(home)


def test_smoke_runs_from_the_package_alone(run, tmp_path, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    assert "3 of 3 cells are done" in run("study smoke --only seed=0 --out smoke").stdout
    for cell in tokenproof.load_result(tmp_path / "smoke").cells:
        if "goal" in cell.settings:
            assert cell.figures["percentile"] < cell.figures["percentile_before"]
        assert cell.figures["accuracy"] > 0.6
        assert cell.threads == torch.get_num_threads()
        assert cell.precision in ("fp32", "bf16")


def test_the_display_tells_of_cells_and_not_of_what_goes_on_in_them(home, monkeypatch, capsys):
    monkeypatch.setattr("tokenproof._base.progress._LOG_SECONDS", 0)
    study(home, quiet=False)
    lines = capsys.readouterr().err.splitlines()
    assert [line.split(":")[0] for line in lines if "%" in line] == ["Running 3 cells"] * 3
    assert not any(".jsonl" in line for line in lines)


def test_a_cell_of_few_rows_or_near_chance_is_void_and_in_no_mean(home):
    grid = '[[grid]]\nkind = "train"\nseed = [0, 1]\n'
    result = study(home, HEAD + grid + grid + "eval_limit = 16\n" + grid + "lr = 1e-9\n")
    reasons = [" ".join(cell.void) for cell in result.cells]
    assert reasons[:2] == ["", ""]
    assert all("on 16 rows" in reason for reason in reasons[2:4])
    assert all("commonest label" in reason for reason in reasons[4:])
    table = list(csv.DictReader((home / "out" / "table.csv").read_text().splitlines()))
    assert [(row["seeds"], row["void"], bool(row["accuracy"])) for row in table] == [
        ("2", "0", True),
        *[("0", "2", False)] * 2,
    ]
    assert "Void: It is measured on 16 rows" in (home / "out" / "report.html").read_text()

    sound, void = result.cells[0], result.cells[4]
    assert (
        SeedGroup({}, [sound, void]).mean("accuracy") == sound.figures["accuracy"] != void.figures["accuracy"]
    )


def test_a_cell_whose_ig_has_not_converged_is_void(home):
    (home / "synonyms.json").write_text(json.dumps(SYNONYMS))
    grid = '[[grid]]\nkind = "perturb"\nmethod = "ig"\nsynonyms = "synonyms.json"\njudges = "none"\n'
    grid += 'limit = 4\ncandidates = 1\nagainst = "none"\n'
    rough, fine = study(home, f"{HEAD}{grid}steps = 1\n{grid}steps = 256\ntolerance = 0.02").cells
    assert rough.figures["unconverged"] > 0.1 >= fine.figures["unconverged"]
    assert ["not converged" in " ".join(cell.void) for cell in (rough, fine)] == [True, False]


def test_the_four_maskings_hide_what_they_say():
    model, tokenizer = tiny.build("bert", id2label={0: "negative", 1: "positive"}, num_labels=2)
    rows = [{"text": "good but bad", "label": label} for label in ("positive", "negative")]
    examples = read_examples(rows, DataSettings(), LABELLED)
    corpus = Corpus.read(open_to_measure(model, tokenizer, ModelSettings()), examples, Options(), None, 0)
    lists = {"positive": ["good", "[SEP]"], "negative": ["bad"]}
    targets = tokenproof.Targets(
        goal="corpus-top",
        method="lrp",
        tokens=["good", "[SEP]", "bad"],
        tokens_by_class=lists,
        special_tokens=True,
    )
    assert {
        name: [np.flatnonzero(row).tolist() for row in masks]
        for name, masks in maskings(targets, corpus).items()
    } == {
        "masked_by_label": [[1, 4], [3]],
        "masked_by_label_words": [[1], [3]],
        "masked_blind": [[1, 3, 4], [1, 3, 4]],
        "masked_special": [[0, 4], []],
    }
