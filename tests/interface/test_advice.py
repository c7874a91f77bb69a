"""Every command that a report advises repeats the run's settings, and runs."""

import json
import re
import shlex
import sys
from pathlib import Path

import pytest
from support import bag

import tokenproof
from tokenproof._base.shell import shell_word
from tokenproof._document.blocks import Step, walk

READING = {"text_column": "Body of it", "max_length": 24, "seed": 3, "log_odds": False}
AUDIT = (
    "--text-column 'Body of it' --max-length 24 --seed 3 --no-log-odds --limit 60 --attack-rows 0 "
    "--no-interactions --threshold fewest_texts=50 --min-accuracy 0.6"
)
FILLED_IN = {
    "TRAINING_ROWS": "my eval.csv",
    "HELD_OUT_ROWS": "my train.csv",
    "MORE_TEXTS": "my eval.csv",
    "WORD_TO_FORBID": "great",
}


@pytest.fixture
def follow(run):
    """Runs an advised command, once it has been refused with its placeholders left in."""
    for name in ("train.csv", "eval.csv"):
        Path(f"my {name}").write_text(Path(name).read_text().replace("text,", "Body of it,", 1))

    def run_step(step, more=""):
        line = step.command.removeprefix("tokenproof")
        if placeholders := re.findall(r"[A-Z]+_[A-Z_]+", line):
            assert all(placeholder in step.text for placeholder in placeholders)
            assert f"{placeholders[0]} stands for" in run(line).stderr
        words = [FILLED_IN.get(word, word) for word in shlex.split(line)]
        outcome = run(f"{shlex.join(words)} {more}")
        assert outcome.exit_code in (0, 1), outcome.stderr
        out = words[words.index("--out") + 1]
        return Path(out) if out.endswith(".html") else tokenproof.load_result(out)

    return run_step


def advised(result):
    return [block for block in walk(result._document().blocks) if isinstance(block, Step)]


def differences(result, earlier):
    return {name for name, value in earlier.settings.items() if result.settings[name] != value}


def failing(audit, name):
    methods = audit.methods | {
        name: next(iter(audit.methods.values())).model_copy(update={"verdict": "fail"})
    }
    return audit.model_copy(update={"methods": methods, "verdict": "fail", "best_method": None, "words": []})


def test_from_an_audit_to_its_gate_its_repair_and_the_next_audit(run, follow):
    run(f"audit ref/model 'my train.csv' {AUDIT} --method lrp --out 'my audit'")
    found = tokenproof.load_result("my audit")
    gated = follow(advised(found)[-1])
    assert (differences(gated, found), gated.blocked) == ({"forbid"}, True)

    repaired = follow(advised(gated)[-1], "--epochs 1")
    assert (
        repaired.settings.items() >= {**READING, "eval_limit": 60, "limit": None, "remove": ["great"]}.items()
    )

    (step,) = advised(repaired.model_copy(update={"held": True}))
    assert differences(again := follow(step), gated) == {"model"}
    assert again.environment["model_sha256"] == repaired.environment["model_sha256"]

    explain, align = advised(failing(found, "lrp"))[:2]
    assert "--method occlusion" in explain.command
    assert all(flag in explain.command for flag in ("--limit 60", "--max-length 24", "--no-log-odds"))
    assert follow(explain).exists()
    assert "--from-audit" in align.command


def test_more_texts_are_not_cut_to_the_same_limit(run, follow):
    run(f"audit ref/model 'my train.csv' {AUDIT} --method lrp --limit 8 --out few")
    few = tokenproof.load_result("few")
    again = follow(advised(few)[0])
    assert (differences(again, few), again.rows > 8) == ({"data", "limit"}, True)


@pytest.fixture
def function(run, monkeypatch):
    """The start of an audit of a function, of which Shapley values are exact."""
    monkeypatch.setattr(sys, "path", list(sys.path))
    Path("bag.jsonl").write_text(
        "".join(json.dumps({"text": row["text"]}) + "\n" for row in bag.rows(120, 6))
    )
    return "audit support.linear:model bag.jsonl --classes negative,positive --attack-rows 0 --out found"


def test_rows_that_were_left_unread_are_read_and_no_others_asked_for(run, follow, function):
    run(f"{function} --method lime-style --samples 16 --occlusion-budget 3000")
    few = tokenproof.load_result("found")
    again = follow(advised(few)[0])
    assert (few.enough_evidence, again.enough_evidence) == (False, True)
    assert differences(again, few) == {"occlusion_budget"}


def test_a_rough_estimate_is_not_blamed_on_a_function_nor_is_a_gradient_advised(run, follow, function):
    assert "gae" not in run(f"{function} --method occlusion").stderr
    run(f"{function} --method shapley --samples 16")
    rough = failing(tokenproof.load_result("found"), "shapley")
    steps = advised(rough)
    assert not re.search("gae|lrp|Retrain|Repair", str(steps))
    assert differences(follow(steps[0]), rough) == {"samples"}


def test_no_command_spells_out_what_the_run_chose_for_itself(run, follow):
    options = "--limit 60 --attack-rows 0 --no-interactions --threshold fewest_texts=50 --forbid great"
    run(f"audit ref/model 'my train.csv' --text-column 'Body of it' {options} --method lrp --out found")
    found = tokenproof.load_result("found")
    assert found.settings["max_length"] > 0
    repaired = follow(advised(found)[-1], "--epochs 1").model_copy(update={"held": True})
    commands = [step.command for result in (failing(found, "lrp"), repaired) for step in advised(result)]
    assert [command.split()[1] for command in commands] == ["explain", "repair", "audit"]
    assert not re.search("--max-length|--precision|--log-odds", " ".join(commands))


def test_a_named_function_is_repeated_by_a_command_and_never_by_a_stored_audit(run, follow, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    Path("wordbook.py").write_text("def alike(words): return [['fine'] for _ in words]")
    run(f"audit ref/model 'my train.csv' {AUDIT} --method lrp --synonyms wordbook:alike --out found")
    gated = follow(advised(tokenproof.load_result("found"))[-1])
    assert gated.settings["synonyms"] == "wordbook:alike"
    assert follow(advised(gated)[-1], "--epochs 1 --limit 8").audit_settings["synonyms"] == "texts"


def test_methods_that_were_left_open_stay_so(unlabelled, workshop):
    texts, options = ["a good film"] * 3, {"attack_rows": 0, "interactions": False}
    (step,) = advised(tokenproof.audit(workshop / "ref" / "model", texts, **options))
    assert "--method" not in step.command
    assert unlabelled.given_settings["method"] == ["gae"]


def test_from_fragile_explanations_to_their_hardening(run, follow):
    Path("synonyms.json").write_text('{"good": ["great"], "bad": ["dull"], "film": ["plot"]}')
    reading = "--text-column 'Body of it' --max-length 24 --synonyms synonyms.json --judges none"
    run(f"perturb ref/model 'my train.csv' {reading} --method lrp --limit 4 --out reworded")
    fragile = {"pcc": 0.1, "pcc_interval": (0.0, 0.2), "edits": 9, "rows": 200}
    step = advised(tokenproof.load_result("reworded").model_copy(update=fragile))[-1]
    settings = follow(step, "--epochs 1 --limit 8 --eval-limit 8").settings
    assert settings.items() >= {"harden": True, "method": ["lrp"], "synonyms": "synonyms.json"}.items()


@pytest.mark.parametrize(
    ("source", "more", "how"),
    [
        (
            "model = lambda texts: [[0.05, 0.95] if 'great' in t else [0.8, 0.2] for t in texts]",
            "",
            "not trained",
        ),
        (
            "import tokenproof\nmodel = tokenproof.load_model('ref/model')",
            "--epochs 1 --limit 8",
            "retrained",
        ),
    ],
    ids=["function", "network"],
)
def test_a_model_that_is_named_by_its_module_is_advised_a_repair(run, follow, monkeypatch, source, more, how):
    monkeypatch.setattr(sys, "path", list(sys.path))
    Path("advised.py").write_text(source)
    options = "--classes negative,positive --method none --forbid great"
    assert run(f"audit advised:model 'my train.csv' {AUDIT} {options} --out found").exit_code == 1
    repaired = follow(advised(tokenproof.load_result("found"))[-1], more)
    assert (repaired.how, repaired.settings["remove"]) == (how, ["great"])
    if not repaired.accuracy:
        assert follow(advised(repaired)[0]).blocked
    sys.modules.pop("advised")


@pytest.fixture(scope="module")
def unlabelled(workshop):
    texts = [line.split(",")[0] for line in (workshop / "eval.csv").read_text().splitlines()[1:]]
    options = {"method": "gae", "attack_rows": 0, "interactions": False, "threshold": "fewest_texts=50"}
    return tokenproof.audit(workshop / "ref" / "model", texts, **options)


@pytest.mark.parametrize(("name", "is_own"), [("shapley", True), ("mine", False), ("lrp", False)])
def test_a_method_that_cannot_be_trained_or_run_here_is_in_no_command(unlabelled, name, is_own):
    found = failing(unlabelled, name)
    found = found.model_copy(update={"settings": found.settings | {"method": ["gae", *[name] * is_own]}})
    assert not any("Repair" in step.text for step in advised(found))
    if not is_own:
        methods = {
            "gae": found.methods[name],
            name: found.methods["gae"].model_copy(update={"verdict": "pass"}),
        }
        step = advised(found.model_copy(update={"methods": methods, "best_method": name}))[0]
        assert step == Step(f"Explain this model with {name}, which passed.")


def test_texts_without_labels_are_not_advised_as_held_out_rows(unlabelled):
    step = advised(failing(unlabelled, "gae"))[1]
    assert "--eval HELD_OUT_ROWS" in step.command
    assert "HELD_OUT_ROWS" in step.text


@pytest.mark.parametrize(
    ("word", "for_cmd"),
    [
        ("runs/a-1,b=2", "runs/a-1,b=2"),
        ("it's <a> & b|c", '"it\'s <a> & b|c"'),
        ("@countries", '"@countries"'),
        ("", '""'),
        ("C:\\my files\\", '"C:\\my files\\\\"'),
        ('say "a" & b', '^"say \\^"a\\^" ^& b^"'),
        ("%PATH%", '^"^%PATH^%^"'),
    ],
)
def test_a_word_is_quoted_for_the_shell_at_hand(monkeypatch, word, for_cmd):
    assert shlex.split(shell_word(word)) == [word]
    with monkeypatch.context() as patch:
        patch.setattr(sys, "platform", "win32")
        assert shell_word(word) == for_cmd
