"""What users stored with a released format must always open. Never regenerate tests/stored."""

import html
import io
import json
import shutil
from pathlib import Path

import pytest
from rich.console import Console
from support import bag, sentiment

import tokenproof
from tokenproof._cli.run import print_run
from tokenproof._document.html import as_page
from tokenproof._results.stored import load_targets
from tokenproof._study.cell_run import stored_outcome

STORED = Path(__file__).parents[1] / "stored"
FORMAT_1, LATER = STORED / "format-1", STORED / "3452278"
KINDS = ["train", "manipulate", "compare", "audit", "repair", "demo"]
RESULTS = [
    *(f"format-1/{kind}.json" for kind in (*KINDS, "perturb/result", "study/out/result")),
    *(f"3452278/{kind}/result.json" for kind in (*KINDS, "perturb", "study")),
]


def lost(stored, loaded, place=""):
    """The places of the stored values that are missing or changed. Fields may have been added."""
    if isinstance(stored, list) and isinstance(loaded, list) and len(stored) == len(loaded):
        stored, loaded = dict(enumerate(stored)), dict(enumerate(loaded))
    if isinstance(stored, dict) and isinstance(loaded, dict):
        return [
            inner
            for key, value in stored.items()
            for inner in lost(value, loaded.get(key, ...), f"{place}/{key}")
        ]
    return [] if stored == loaded else [place]


def is_retired(place, stored, result):
    for key in place.split("/")[1:]:
        stored = stored[int(key) if isinstance(stored, list) else key]
    return result.retired[place] == stored


def lines_of(file):
    return [json.loads(line) for line in file.read_text("utf-8").splitlines()]


def in_a_terminal(result):
    console = Console(file=io.StringIO(), width=120)
    print_run(result, console)
    return " ".join(console.file.getvalue().split())


@pytest.mark.parametrize("name", RESULTS)
def test_a_result_opens_whole_and_draws_itself(name):
    result, stored = tokenproof.load_result(STORED / name), json.loads((STORED / name).read_bytes())
    assert all(is_retired(place, stored, result) for place in lost(stored, result.model_dump(mode="json")))
    assert "<table" in result._repr_html_()
    assert "<table" in as_page(result._document())
    assert " ".join(stored.get("summary", "Report:").split()) in in_a_terminal(result)
    if result.kind in ("audit", "repair"):
        assert result.to_markdown().startswith("#")


def test_an_audit_still_shows_its_gates_swaps_triggers_pairs_and_what_it_excused():
    audit = tokenproof.load_result(LATER / "audit")
    (method,) = audit.methods
    kept = audit.model_dump()["methods"][method] | {k.split("/")[-1]: v for k, v in audit.retired.items()}
    assert (kept["logit_texts"], kept["through_other_logits"], kept["logit_only"]) == (49, ["good"], ["film"])
    tables = {name: len(audit.to_frame(name)) for name in ("gates", "swaps", "triggers", "interactions")}
    assert tables == {"gates": 4, "swaps": 2, "triggers": 10, "interactions": 1}
    for view in (in_a_terminal(audit), html.unescape(as_page(audit._document()))):
        assert "true to the class's logit" in view
        assert all(gate.reason in view for gate in audit.gates)


def test_a_value_with_no_field_is_kept_and_survives_being_stored_again(tmp_path):
    stored = json.loads((LATER / "demo" / "result.json").read_bytes())
    stored["audit"]["thresholds"]["gone"], stored["audit"]["reliance"][1]["gone"] = 0.5, {"a": [1]}
    (tmp_path / "result.json").write_text(json.dumps(stored))
    first = tokenproof.load_result(tmp_path)
    assert first.retired["/audit/thresholds/gone"] == 0.5
    assert first.retired["/audit/reliance/1/gone"] == {"a": [1]}
    (tmp_path / "result.json").write_text(first.model_dump_json())
    assert tokenproof.load_result(tmp_path) == first


@pytest.mark.parametrize("kind", ["audit", "repair", "demo"])
def test_a_damaged_result_is_refused_with_the_field(tmp_path, kind):
    (tmp_path / "result.json").write_text(json.dumps({"kind": kind, "settings": 3, "audit": 4}))
    with pytest.raises(tokenproof.InputError, match="`settings` is wrong"):
        tokenproof.load_result(tmp_path)


def test_the_rows_beside_a_result_open_whole():
    rows = [row.model_dump(mode="json") for row in tokenproof.load_result(LATER / "perturb").examples]
    assert lost(lines_of(LATER / "perturb" / "examples.jsonl"), rows) == []
    edited = tokenproof.load_result(LATER / "repair").counterfactuals
    assert edited == lines_of(LATER / "repair" / "counterfactuals.jsonl")


@pytest.mark.parametrize("name", ["format-1/targets.json", "3452278/manipulate/targets.json"])
def test_targets_open_whole(name):
    assert lost(json.loads((STORED / name).read_bytes()), load_targets(STORED / name).model_dump()) == []


def test_a_stored_model_and_its_targets_give_the_figures_of_the_logit_again():
    stored, model = tokenproof.load_result(LATER / "compare"), LATER / "model"
    targets = LATER / "manipulate" / "targets.json"
    again = tokenproof.compare(model, model, LATER / "eval.csv", limit=4, targets=targets)
    assert again.accuracy.before == stored.accuracy.before
    scores = {row.row: row.before["lrp"] for row in stored.examples}
    for row in again.examples:
        assert row.before["lrp"] == pytest.approx(scores[row.row], abs=1e-4)


def test_a_first_release_audit_tells_whether_it_had_enough_evidence():
    results = [
        tokenproof.load_result(FORMAT_1 / "audit.json"),
        tokenproof.load_result(FORMAT_1 / "demo.json").audit,
    ]
    for result in results:
        checks = {reason.check for method in result.methods.values() for reason in method.reasons}
        assert result.enough_evidence == ("evidence" not in checks)
        assert all(method.misled is None for method in result.methods.values())


def test_a_perturbations_rows_and_substitutions_open():
    folder = FORMAT_1 / "perturb"
    rows = lines_of(folder / "examples.jsonl")
    assert lost(rows, [row.model_dump(mode="json") for row in tokenproof.load_result(folder).examples]) == []
    options = {"synonyms": folder / "substitutions.json", "search": "universal", "judges": "none"}
    assert tokenproof.perturb(FORMAT_1 / "model", [row["text"] for row in rows], **options).edits > 0


@pytest.mark.parametrize("network", ["cnn", "lstm", "lstm-attention"])
def test_a_small_network_gives_its_stored_explanation(network):
    folder = FORMAT_1 / "small-networks"
    stored = json.loads((folder / "explanations.json").read_text())[network]
    (row,) = tokenproof.explain(
        folder / network, text=stored["text"], method=stored["method"], log_odds=False
    )
    assert row.output == pytest.approx(stored["output"], abs=1e-5)
    assert [f.score for f in row.features] == pytest.approx(
        [f["score"] for f in stored["features"]], abs=1e-5
    )


def test_stored_targets_and_an_attention_only_model_give_the_stored_figures():
    stored = tokenproof.load_result(FORMAT_1 / "manipulate.json")
    model, rows = FORMAT_1 / "model", sentiment.rows(20, seed=2)
    again = tokenproof.compare(model, model, rows, targets=FORMAT_1 / "targets.json")
    assert (again.targets, again.accuracy.after) == (stored.targets, stored.accuracy.after)
    for row, expected in zip(again.examples, stored.examples, strict=True):
        assert row.after["lrp"] == pytest.approx(expected.after["lrp"], abs=1e-4)


@pytest.mark.parametrize("left", ["out/.measurements.jsonl", "out.answers.jsonl"])
def test_a_run_that_an_earlier_release_left_unfinished_is_named_and_kept(tmp_path, left):
    (tmp_path / "out").mkdir()
    (tmp_path / left).write_text("{}")
    with pytest.raises(tokenproof.InputError, match="stopped under an earlier release"):
        bag.audit(bag.bag(), bag.rows(4), out=tmp_path / "out")
    assert (tmp_path / left).read_text() == "{}"
    bag.audit(bag.bag(), bag.rows(4), out=tmp_path / "out", overwrite=True)
    assert not (tmp_path / left).exists()


def test_a_newer_format_asks_for_an_upgrade(tmp_path):
    (tmp_path / "result.json").write_text('{"format": 2, "kind": "train"}')
    with pytest.raises(tokenproof.InputError, match="Upgrade"):
        tokenproof.load_result(tmp_path)


def under_the_logit(folder):
    study = folder / "study.toml"
    study.write_text(study.read_text().replace("[shared]", "[shared]\nlog_odds = false"))
    return study


def test_a_study_folder_opens_and_only_cells_of_the_old_protocol_are_left_to_run(tmp_path, monkeypatch):
    shutil.copytree(FORMAT_1 / "study", tmp_path, dirs_exist_ok=True)
    stored, study = json.loads((tmp_path / "out" / "result.json").read_text()), under_the_logit(tmp_path)

    monkeypatch.delattr("tokenproof._models.networks.network.Network.logits")
    again = tokenproof.study(study, out=tmp_path / "out", only=["recipe=default"])
    others = tokenproof.study(study, out=tmp_path / "out", dry_run=True).cells
    default, paper, *rest = ((cell["name"], "done", cell["figures"]) for cell in stored["cells"])
    assert [(cell.name, cell.status, cell.figures) for cell in (*again.cells, *others[2:])] == [
        default,
        *rest,
    ]

    # The paper's recipe has changed, so its cell and that cell's reference stay on disk, but do not count.
    assert (others[1].status, others[1].figures) == ("planned", {})
    assert others[1].reference != stored["cells"][1]["reference"]
    assert stored_outcome(tmp_path / "out" / "cells" / paper[0]).figures == paper[2]


def test_a_stored_cell_counts_only_for_the_output_that_it_explained(tmp_path):
    shutil.copytree(LATER, tmp_path, dirs_exist_ok=True)
    logit, paper, log_odds, reworded, statistics = (
        cell.figures for cell in tokenproof.load_result(LATER / "study").cells
    )

    def figures(study):
        return [cell.figures for cell in tokenproof.study(study, out=tmp_path / "study", dry_run=True).cells]

    assert logit != log_odds
    assert figures(tmp_path / "study.toml") == [log_odds, paper, {}, statistics]
    assert figures(under_the_logit(tmp_path)) == [logit, paper, log_odds, reworded, statistics]


@pytest.mark.filterwarnings("error:The model no longer")
@pytest.mark.parametrize("log_odds", [True, False])
def test_stored_measurements_give_no_scores_of_another_output_or_sampler(log_odds):
    options = {"limit": 2, "method": "lrp,shapley", "attack_rows": 0, "log_odds": log_odds}
    fresh = tokenproof.audit(LATER / "model", LATER / "eval.csv", **options)._measurements.values
    again = tokenproof.audit(LATER / "model", LATER / "eval.csv", reuse=LATER / "measured", **options)
    for key, values in fresh.items():
        assert again._measurements.values[key] == pytest.approx(values, abs=1e-4)
    stored = {line["asked"] for line in lines_of(LATER / "measured" / "measurements.jsonl")[1:]}
    shared = {
        asked for asked in stored & {key.partition(" ")[2] for key in fresh} if asked.startswith("scores")
    }
    assert shared == (set() if log_odds else {"scores lrp logit"})
