"""What a report tells someone who must sign a model off."""

import hashlib
import html
import io
import math
import re
from datetime import UTC, datetime
from pathlib import Path

import pytest
from markdown_it import MarkdownIt
from rich.console import Console
from support import linear
from support.bag import CUES, audit, bag, rows

import tokenproof
from tokenproof._attribution import settings as declared
from tokenproof._checks.explanations.report import METHODS
from tokenproof._document.blocks import Document, Table, WordPlot, facts_table, walk
from tokenproof._document.terminal import print_document
from tokenproof._explainers.stated import LOGGED
from tokenproof._results.audit import decision as decision_on

STORED = Path(__file__).parents[1] / "stored"


def blocks(result, kind):
    return [block for block in walk(result._document().blocks) if isinstance(block, kind)]


def in_a_terminal(document, width=300):
    console = Console(file=io.StringIO(), width=width)
    print_document(document, console)
    return console.file.getvalue()


def renderings(result):
    """The words of the terminal, the Markdown and the page."""
    markups = MarkdownIt("commonmark").enable("table").render(result.to_markdown()), result._repr_html_()
    texts = [html.unescape(re.sub(r"<[^>]*>", " ", markup)).replace("\u2060", "") for markup in markups]
    return [" ".join(text.split()) for text in (in_a_terminal(result._document()), *texts)]


@pytest.fixture(scope="module")
def passed():
    return audit(bag())


def test_every_method_is_explained():
    assert tuple(METHODS) == (*declared.METHODS, declared.SELF, LOGGED)


def test_each_relied_on_word_has_texts_that_show_its_planted_effect(passed):
    for entry in passed.reliance[: len(CUES)]:
        assert entry.examples
        for example in entry.examples:
            before, after = (math.log(p / (1 - p)) for p in example.probabilities)
            assert before - after == pytest.approx(abs(CUES[entry.word]), abs=1e-4)
            assert [example.text[start:end] for start, end in example.spans] == [entry.word]
            assert example.top_words["grad-x-input"][0] == entry.word


def test_a_concealed_words_examples_show_its_effect_as_one_figure(failed):
    for found in failed.methods["grad-x-input"].concealed:
        for example in found.examples:
            (marked,) = (word for word in example.words if word.marked)
            before, after = (math.log(p / (1 - p)) for p in example.edit.probabilities)
            assert marked.effect == example.edit.fall == pytest.approx(before - after)
            assert marked.effect == pytest.approx(abs(CUES[found.word]), abs=0.1)


def test_a_word_has_one_rank_in_the_plot_and_the_table(failed):
    (table,) = (table for table in blocks(failed, Table) if "Rank by effect" in table.header)
    ranks = {word: f"{relied}, under grad-x-input {shown}" for word, _, relied, shown in table.rows}
    (plot,) = blocks(failed, WordPlot)
    assert {point.word: point.caption.rpartition("effect ")[2] for point in plot.points} == ranks
    assert "percentile" not in (failed.out / "report.html").read_text().partition("All thresholds")[0]


def test_the_summary_is_markdown_in_which_users_text_stays_text(failed):
    summary = (failed.out / "summary.md").read_text("utf-8")
    assert summary == tokenproof.load_result(failed.out).to_markdown()
    html = MarkdownIt("commonmark").enable("table").render(summary)
    assert "Do not sign off: this model's explanations cannot be trusted" in html.splitlines()[1]
    assert not re.search(r"<(img|b|a|script)\b|@\w", html)
    assert "<td>&lt;b&gt;no</td>" in html
    assert "<td>@\u2060yes|</td>" in html


def test_the_report_says_what_was_audited(run):
    reading = "--method gae --limit 8 --attack-rows 0 --threshold fewest_texts=50"
    assert run(f"audit ref/model train.csv {reading} --out found").exit_code == 0
    found = tokenproof.load_result("found")
    page = Path("found/report.html").read_text()
    assert hashlib.sha256(Path("train.csv").read_bytes()).hexdigest() in page
    assert found.environment["weights_sha256"] in page
    assert "fewest_texts=50" in page
    date = found.environment["date"]
    assert (datetime.now(UTC).date() - datetime.fromisoformat(date).date()).days in (0, 1)
    assert f"<title>Audit of ref/model, {date}</title>" in page


def test_a_closed_gate_comes_before_a_pass_and_examples_have_their_ids(tmp_path):
    named = [{**row, "key": f"K-{number}"} for number, row in enumerate(rows(), start=1)]
    found = audit(bag(), named, id_column="key", forbid=next(iter(CUES)), swap="q,x,z", out=tmp_path)
    assert (found.verdict, found.blocked) == ("pass", True)
    _, decision, _, _, gate, *_ = found.to_markdown().split("\n\n")
    assert decision.startswith("✗ **Do not sign off: a condition")
    assert gate.startswith("- ✗ **not met** · The gate forbid is closed.")
    page = (tmp_path / "report.html").read_text("utf-8")
    assert re.findall(r'class="decision (\w+)"', page) == ["fail"]
    assert page.index("The gate forbid is closed") < page.index("the verdict is pass")
    quoted = re.findall(r"Row (\d+)(?: \(ID K-(\d+)\))?[.,]", page)
    assert quoted
    assert all(row == key for row, key in quoted)


def test_too_little_evidence_is_the_decision_which_says_what_is_missing():
    few = audit(bag(), rows(20))
    _, _, decision, missing, *rest = in_a_terminal(few._document()).splitlines()
    assert decision.startswith("! Do not sign off yet: evidence is missing.")
    assert "Only 20 distinct texts" in missing
    assert "! grad-x-input: warn. Not enough evidence. Only 20 distinct texts" in "".join(rest)


def test_only_a_pass_with_nothing_against_it_is_signed_off_outright(passed):
    def decision(**changes):
        found = decision_on(passed.model_copy(update=changes))
        return found.tone, found.headline.partition(":")[0]

    (good,) = passed.methods.values()
    weak, bad = (good.model_copy(update={"verdict": verdict}) for verdict in ("warn", "fail"))
    trigger = tokenproof.load_result(STORED / "3452278" / "audit").triggers[0]
    planted = trigger.model_copy(update={"suspicious": True})
    assert decision() == ("pass", "Sign off")
    assert decision(verdict="warn", methods={"a": good, "b": weak})[1].endswith(
        "only on the explanations of a."
    )
    assert decision(verdict="warn", methods={"b": weak}) == ("warn", "Do not sign off yet")
    assert decision(verdict="warn", triggers=[planted]) == ("warn", "Do not sign off yet")
    assert decision(verdict="fail", methods={"a": good, "b": bad}) == ("fail", "Do not sign off")


def test_a_share_of_zero_is_given_with_its_interval_and_never_as_a_bound(passed):
    misled = passed.methods["grad-x-input"].misled
    assert misled.share == 0 < misled.high
    for text in renderings(passed):
        assert f"0% of {misled.texts} texts (0% to {misled.high:.0%})" in text
        assert "at most 0%" not in text


def test_every_rendering_has_every_finding_gate_and_limit(failed):
    stored = tokenproof.load_result(STORED / "3452278" / "audit")
    last = stored.triggers[-1].model_copy(update={"suspicious": True, "word": "planted"})
    for result in (failed, stored.model_copy(update={"triggers": [*stored.triggers, last]})):
        methods = result.methods.values()
        said = [
            *(result.summary, *result.limits, *(gate.reason for gate in result.gates)),
            *(reason.text for method in methods for reason in method.reasons),
            *(f"{found.word} concealed" for method in methods for found in method.concealed),
            *(f"{found.word} decoy" for method in methods for found in method.decoys),
            *(f"{swap.word} {swap.effect:.2f}" for swap in result.swaps),
            *(f"{pair.kind} {pair.synergy.mean:.2f}" for pair in result.interactions),
            *(f"{one.word} {one.towards}" for one in result.triggers if one.suspicious),
        ]
        for text in renderings(result):
            assert [sentence for sentence in said if sentence not in text] == []
    assert ["of 10 rows" in text for text in renderings(stored)] == [True, True, False]


def test_a_functions_report_has_its_fingerprint_and_a_users_check_and_grades_no_method_unasked():
    def check(_):
        return tokenproof.Finding(summary="It shouts <b>.", figures={"loud": 0.25})

    options = {"classes": linear.CLASSES, "method": "none", "checks": {"tone": check}, "quiet": True}
    found = tokenproof.audit(linear.model, rows(30), **options)
    assert decision_on(found).headline.startswith("No decision on explanations")
    for text in renderings(found):
        assert found.environment["model_sha256"] in text
        assert "Your check tone It shouts <b>." in text
        assert "loud 0.25" in text
        assert "A reader" not in text


def test_a_check_that_did_not_finish_is_not_signed_off(passed):
    stopped = passed.model_copy(update={"not_run": {"swaps": "TimeoutError"}})
    assert decision_on(stopped).headline.startswith("Do not sign off yet")
    assert all("Mend what stopped swaps" in text for text in renderings(stopped))


def test_the_fall_beside_the_scale_of_log_odds_is_not_discounted(passed):
    (table,) = (table for table in blocks(passed, Table) if "coin toss" in table.note)
    assert {word: float(fall) for word, fall, *_ in table.rows if word in CUES} == pytest.approx(
        {word: abs(weight) for word, weight in CUES.items()}, abs=0.01
    )
    assert passed.reliance[0].effect < 0.9 * abs(CUES[passed.reliance[0].word])


@pytest.mark.parametrize(
    ("pcc", "edits", "tone"),
    [((0.1, 0.3), 9, "fail"), ((0.9, 0.98), 9, "pass"), ((0.3, 0.7), 9, "warn"), ((1.0, 1.0), 0, "warn")],
)
def test_the_report_on_rewording_decides_and_explains_its_terms(pcc, edits, tone):
    stored = tokenproof.load_result(STORED / "3452278" / "perturb")
    result = stored.model_copy(update={"pcc": sum(pcc) / 2, "pcc_interval": pcc, "edits": edits, "rows": 200})
    assert result._document().blocks[0].tone == tone
    for text in renderings(result):
        assert "A correlation (PCC) of 1 means" in text
        assert "The budget is the share" in text


@pytest.mark.parametrize("columns", [3, 5, 12])
def test_no_word_is_broken_at_80_columns(columns):
    table = Table(
        ["Test", *["grad-x-input"] * columns], [["Comprehensiveness", *["0.41 (0.36 to 0.46)"] * columns]]
    )
    shown = in_a_terminal(Document("Title", [table]), width=80)
    assert (shown.count("Comprehensiveness"), shown.count("grad-x-input")) == (1, columns)
    assert shown.count("0.46)") == columns


def test_a_fact_too_wide_for_columns_follows_its_name():
    facts = facts_table({"Model": "mine", "Their SHA-256": "f" * 80})
    assert "Model: mine\n" in in_a_terminal(Document("Title", [facts]), width=80)
