"""The second demo, on a tiny random model, and what it says of other outcomes."""

import json

import pytest
from support import answering
from typer.testing import CliRunner

import tokenproof
from tokenproof._api import demo_llm
from tokenproof._cli import app
from tokenproof._cli.commands import COMMANDS


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    folder = tmp_path_factory.mktemp("demo")
    model, tokenizer = answering.language_model(max_position_embeddings=2048)
    for part in (model.float(), tokenizer):
        part.save_pretrained(folder / "tiny")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(demo_llm, "MODEL", str(folder / "tiny"))
        patch.setattr(demo_llm, "REVIEWS", 2)
        patch.chdir(folder)
        printed = CliRunner().invoke(app, ["demo-llm"])
    return printed, tokenproof.load_result(folder / "runs" / "demo-llm")


def test_it_runs_every_step_and_its_result_opens_whole(demo):
    printed, story = demo
    assert printed.exit_code == (0 if story.caught else 1)
    assert [(row.method, bool(row.proof)) for row in story.reasons] == [("self", True)] * 2
    assert [row.row for row in story.sources] == [0, 0]
    assert len(story.miscited) == 3
    assert set(story.miscited) < {one.text for one in story.citations.statements}
    assert story.model_dump(mode="json") == json.loads((story.out / "result.json").read_bytes())
    assert "model-written" in (story.out / "report.html").read_text("utf-8")


@pytest.mark.parametrize(("wrong", "right"), [(3, 0), (1, 2), (0, 1)])
def test_it_reports_the_citations_that_the_audit_named(demo, wrong, right):
    _, story = demo
    statements = story.citations.statements
    named = (
        story.miscited[:wrong] + [one.text for one in statements if one.text not in story.miscited][:right]
    )
    changed = [
        one.model_copy(update={"findings": ["cited-not-used"] * (one.text in named)}) for one in statements
    ]
    told = story.model_copy(update={"citations": story.citations.model_copy(update={"statements": changed})})
    assert f"names {wrong} of them, and {right} of the other 9" in told.to_markdown()
    assert COMMANDS["demo-llm"].is_blocked(told) == (wrong == 0)
