"""The command, its files, and resuming it."""

import json
from pathlib import Path

import pytest
from support import linear, planted, sentiment
from support.rewording import SYNONYMS, perturb

import tokenproof
from tokenproof._perturb.attack import Attack
from tokenproof._perturb.constraints import CONSTRAINTS
from tokenproof._perturb.searches import SEARCHES
from tokenproof._perturb.settings import PerturbSettings

PERTURB = "perturb ref/model eval.csv --synonyms table.json --judges none --limit 24 --out out"


@pytest.fixture
def run(run):
    Path("table.json").write_text(json.dumps(SYNONYMS))
    return run


@pytest.fixture
def windows(monkeypatch):
    """The sizes of the windows that were searched. Setting `stop_at` presses Ctrl-C in that one."""

    class Windows(list):
        stop_at = None

    seen, real = Windows(), Attack.run

    def run(self, reader, originals, *advance):
        if len(seen) == seen.stop_at:
            seen.stop_at = None
            raise KeyboardInterrupt
        seen.append(len(originals))
        return real(self, reader, originals, *advance)

    monkeypatch.setattr(Attack, "run", run)
    return seen


def files(folder):
    return {file.name: file.read_bytes() for file in Path(folder).rglob("*") if file.is_file()}


def test_the_fixed_fields_and_repeating_a_run_from_its_settings(run):
    shown = run(PERTURB)
    assert (shown.exit_code, shown.stderr) == (0, "Read 60 rows of eval.csv: texts from 'text'.\n")
    assert files("out").keys() == {"result.json", "report.html", "examples.jsonl", "substitutions.json"}
    result = json.loads(Path("out/result.json").read_text())
    rows = list(map(json.loads, Path("out/examples.jsonl").read_text().splitlines()))
    assert (result["format"], result["kind"], len(rows)) == (1, "perturb", 24)
    assert result["pcc"] == pytest.approx(sum(row["pcc"] for row in rows) / 24)
    assert [point["budget"] for point in result["curve"]] == [0, 0.05, 0.1, 0.15, 0.2, 0.25]
    assert 0.25 * result["pcc"] < result["area"] < 0.25
    assert result["summary"] in " ".join(shown.stdout.split())

    texts = Path("eval.csv").read_text().splitlines()[1:]
    for row in rows:
        assert texts[row["row"]].startswith(f"{row['text']},{row['prediction']},")
        text = row["text"]
        for edit in reversed(row["edits"]):
            assert text[edit["start"] : edit["end"]] == edit["old"]
            text = text[: edit["start"]] + edit["new"] + text[edit["end"] :]
        assert text == row["perturbed"]
    assert tokenproof.perturb(**result["settings"]).examples == tokenproof.load_result("out").examples


def test_one_splits_substitutions_apply_to_another(run):
    run(PERTURB)
    table = json.loads(Path("out/substitutions.json").read_text())
    assert sum(sum(own.values()) for own in table.values()) == tokenproof.load_result("out").edits
    run(
        "perturb ref/model train.csv --limit 20 --search universal --synonyms out/substitutions.json "
        "--judges none --out next"
    )
    result = tokenproof.load_result("next")
    assert (result.queries, result.edits > 10) == (0, True)
    assert all(edit.new in table[edit.old] for row in result.examples for edit in row.edits)


@pytest.mark.parametrize("lost_bytes", [0, 40, 10**6])
def test_an_interrupted_run_resumes_to_the_same_rows(run, windows, lost_bytes):
    windows.stop_at = 2
    assert run(PERTURB).exit_code == 130
    written = Path("out/examples.jsonl").read_bytes()
    assert (len(written.splitlines()), Path("out/result.json").exists()) == (16, False)
    Path("out/examples.jsonl").write_bytes(written[: max(0, len(written) - lost_bytes)])

    assert run(PERTURB).exit_code == 0
    assert windows == [4, 12, 8]
    run(PERTURB.replace("--out out", "--out whole"))
    assert files("out").keys() == files("whole").keys()
    assert files("out")["examples.jsonl"] == files("whole")["examples.jsonl"]


def edit(name, old, new):
    Path(name).write_text(Path(name).read_text().replace(old, new))


def retrain():
    model, _ = tokenproof.load_model("ref/model")
    model.classifier.bias.data += 0.1
    model.save_pretrained("ref/model")


@pytest.mark.parametrize(
    ("flags", "change", "named"),
    [
        ("--budget 0.3", None, "--budget"),
        ("--method lrp", None, "--method"),
        ("--limit 25", None, "the rows"),
        ("", lambda: Path("table.json").write_text('{"film": ["plot"]}'), "--synonyms"),
        ("", retrain, "the model"),
        ("", lambda: edit("ref/model/config.json", '"gelu"', '"relu"'), "the model"),
        ("", lambda: edit("ref/model/tokenizer.json", '"good"', '"goody"'), "the tokenizer"),
        ("--no-log-odds", None, "--log-odds"),
    ],
)
def test_another_runs_rows_are_neither_mixed_in_nor_lost(run, windows, flags, change, named):
    windows.stop_at = 1
    run(PERTURB)
    before = files("out")
    if change:
        change()
    refused = run(f"{PERTURB} {flags}")
    assert (refused.exit_code, files("out")) == (2, before)
    assert f"unfinished run that differs in {named}." in refused.stderr
    assert run(f"{PERTURB} {flags} --overwrite").exit_code == 0
    assert windows[:2] == [4, 4]


def test_rows_with_transfers_are_confirmed_and_kept(run, windows):
    line = f"{PERTURB} --limit 6 --transfer lrp --transfer-model ref/model"
    windows.stop_at = 1
    run(line)
    assert (run(line).exit_code, windows) == (0, [4, 2])


def stopped_and_changed(windows, model, change, **options):
    """The rows of a run that is stopped, changed and repeated, and those of a fresh one."""
    texts = [row["text"] for row in sentiment.rows(18, seed=2)]
    texts[9] += " q"
    windows.stop_at = 2
    with pytest.raises(KeyboardInterrupt):
        perturb(model, texts, out="out", **options)
    change()
    with pytest.warns(tokenproof.TokenproofWarning, match="no longer answers as it did"):
        again = perturb(model, texts, out="out", **options)
    return again.examples, perturb(model, texts, **options).examples


@pytest.mark.filterwarnings("ignore:Going on from")
def test_the_rows_of_a_function_that_changed_on_one_word_are_not_kept(run, windows):
    weights = {"q": 0}
    model = planted.with_rule(lambda words: weights["q"] * ("q" in words))
    again, fresh = stopped_and_changed(windows, model, lambda: weights.update(q=1), classes=linear.CLASSES)
    assert again == fresh


def test_the_rows_of_a_network_that_got_a_hook_are_not_kept(run, windows):
    model, tokenizer = tokenproof.load_model("ref/model")
    rare = tokenizer.convert_tokens_to_ids("q")

    def add_hook():
        model.get_input_embeddings().register_forward_hook(lambda _, ids, e: e * (ids[0] != rare)[..., None])

    again, fresh = stopped_and_changed(windows, (model, tokenizer), add_hook)
    assert again == fresh


def test_the_rows_of_a_source_of_synonyms_that_changed_are_not_kept(run, windows):
    table = dict(SYNONYMS)
    again, fresh = stopped_and_changed(
        windows, "ref/model", table.clear, synonyms=lambda words: [table.get(w.text, []) for w in words]
    )
    assert again == fresh


def test_finished_results_and_inputs_are_safe(run):
    run(PERTURB)
    before = files("out")
    for flags, message in [
        ("", "already exists"),
        ("--overwrite --synonyms absent.json", "absent.json does not exist"),
        ("--overwrite --synonyms out/substitutions.json", "an input"),
    ]:
        refused = run(f"{PERTURB} {flags}")
        assert (refused.exit_code, files("out")) == (2, before)
        assert message in refused.stderr


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        *((f"--budget {budget}", "--budget") for budget in ("0", "-0.1", "25", "nan", "half")),
        ("--synonyms wordnet", "also takes mlm, counter-fitted"),
        ("--synonyms ref", "no synonym file"),
        ("--search greedy", "Choose one of: tef, ra"),
        ("--against greedy", "Unknown search"),
        ("--search universal", "substitutions.json"),
        ("--constraints grammar", "Unknown constraint"),
        ("--judges jury", "Unknown judge"),
        ("--transfer shap", "Unknown method"),
        ("--transfer-model base", "no trained classification head"),
    ],
)
def test_bad_input_gets_status_2_and_leaves_nothing(run, flags, message):
    refused = run(f"{PERTURB} {flags}")
    assert (refused.exit_code, Path("out").exists()) == (2, False)
    assert message in refused.stderr


def test_the_report_has_the_curves_and_the_marked_edits_and_text_stays_text(run):
    Path("eval.csv").write_text("text\nthe film was good <script>x</script> [bold] \x1b[2J\n")
    shown = run(PERTURB + " --against ra,ri")
    page = Path("out/report.html").read_text()
    (row,) = tokenproof.load_result("out").examples
    assert page.count('class="target"') == 2 * len(row.edits) > 0
    assert page.count("PolyCollection") == 3
    assert "<script" not in page
    assert "\x1b" not in page + shown.stdout
    assert "bold" in shown.stdout


def test_the_help_names_every_search_and_constraint():
    fields = PerturbSettings.model_fields
    assert all(name in fields["search"].description for name in SEARCHES)
    assert all(name in fields["constraints"].description for name in CONSTRAINTS)
