"""What a report tells someone who must sign a model off."""

import hashlib
import io
import math
import re
from pathlib import Path

import pytest
from markdown_it import MarkdownIt
from rich.console import Console
from support.bag import CUES, audit, bag, rows

import tokenproof
from tokenproof._base import choices
from tokenproof._report import glossary, word_plot
from tokenproof._report.statistics_wording import words_table
from tokenproof._report.terminal import _print_tables, print_run
from tokenproof._report.wording import TextTable


def test_every_method_is_explained():
    assert tuple(glossary.METHODS) == choices.METHODS


def test_each_relied_on_word_has_texts_that_show_its_planted_effect():
    for entry in audit(bag()).reliance[: len(CUES)]:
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
    table = {
        word: f"{relied}, under grad-x-input {shown}" for word, _, relied, shown in words_table(failed).rows
    }
    assert all(
        point.caption.endswith(table[point.word]) for point in word_plot.points(failed, "grad-x-input")
    )
    assert "percentile" not in (failed.out / "report.html").read_text().partition('id="tested"')[0]


def test_the_summary_is_markdown_in_which_users_text_stays_text(failed):
    summary = (failed.out / "summary.md").read_text("utf-8")
    assert summary == tokenproof.load_result(failed.out).to_markdown()
    html = MarkdownIt("commonmark").enable("table").render(summary)
    assert html.startswith("<h2>This model's explanations cannot be trusted</h2>")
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


def test_a_closed_gate_comes_before_a_pass_and_examples_have_their_ids(tmp_path):
    named = [{**row, "key": f"K-{number}"} for number, row in enumerate(rows(), start=1)]
    found = audit(bag(), named, id_column="key", forbid=next(iter(CUES)), swap="q,x,z", out=tmp_path)
    assert (found.verdict, found.blocked) == ("pass", True)
    heading, gates, *_ = found.to_markdown().split("\n\n")
    assert heading.startswith("## This model did not meet a condition")
    assert gates.startswith("- ✗ **The gate forbid is closed.")
    page = (tmp_path / "report.html").read_text("utf-8")
    assert page.index("The gate forbid is closed") < page.index('class="summary pass"')
    quoted = re.findall(r"Row (\d+)(?: \(ID K-(\d+)\))?[.,]", page)
    assert quoted
    assert all(row == key for row, key in quoted)


def test_the_terminal_gives_a_reason_for_too_little_evidence():
    console = Console(file=io.StringIO(), width=300)
    print_run(audit(bag(), rows(20)), console)
    assert "! grad-x-input: warn. Not enough evidence. Only 20 distinct texts" in console.file.getvalue()


@pytest.mark.parametrize("columns", [3, 5, 12])
def test_no_word_is_broken_at_80_columns(columns):
    console, figure = Console(file=io.StringIO(), width=80), "0.41 (0.36 to 0.46)"
    header = ["Test", *["grad-x-input"] * columns]
    _print_tables([TextTable("Title", header, [["Comprehensiveness", *[figure] * columns]], "")], console)
    shown = console.file.getvalue()
    assert (shown.count("Comprehensiveness"), shown.count("grad-x-input")) == (1, columns)
    assert shown.count("0.46)") == columns
