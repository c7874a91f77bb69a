"""Users' text stays text in every view, and pages need nothing from outside."""

import io
import re
from dataclasses import replace
from html.parser import HTMLParser

import pytest
from markdown_it import MarkdownIt
from rich.console import Console
from support import tiny

import tokenproof
from tokenproof._document.blocks import (
    Decision,
    Document,
    Figure,
    Mark,
    Paragraph,
    Passage,
    Quote,
    Step,
    Verdict,
)
from tokenproof._document.markdown import as_markdown
from tokenproof._document.phrases import estimated
from tokenproof._document.plots import as_svg
from tokenproof._document.terminal import print_document
from tokenproof._results.explanation import Span
from tokenproof._statistics import estimate

HOSTILE = '<script>x</script> <!-- good [bold]{{7*7}} "><img src=x> &lt;'
LABEL = "<b onclick=x>[red]"


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.text += data

    def assert_inert_and_offline(self):
        assert not {tag for tag, _ in self.tags} & {"script", "img", "b", "link"}
        links = [
            value for _, own in self.tags for name, value in own.items() if name.endswith(("href", "src"))
        ]
        assert all(link.startswith("#") for link in links)

    def count(self, tag, **wanted):
        return sum(own == tag and attributes.items() >= wanted.items() for own, attributes in self.tags)


@pytest.fixture
def model():
    return tiny.build("bert", id2label={0: LABEL, 1: "x", 2: "y"})


def test_explanations_as_a_page_and_in_a_notebook(model, tmp_path):
    rows = tokenproof.explain(model, text=HOSTILE, target=0, out=tmp_path / "a.html")
    for html in ((tmp_path / "a.html").read_text(), rows._repr_html_(), rows[0]._repr_html_()):
        page = Page(html)
        page.assert_inert_and_offline()
        assert HOSTILE in page.text
        assert LABEL in page.text


def test_text_past_the_cut_is_shown_as_unread(model):
    with pytest.warns(tokenproof.TokenproofWarning):
        html = tokenproof.explain(model, text="good film bad plot", max_length=4)._repr_html_()
    assert 'title="not read"> bad plot</span>' in html


def test_an_entity_is_underlined(model):
    (row,) = tokenproof.explain(model, text="a good film indeed")
    view = replace(row, span=Span(2, 11, "good film"))._repr_html_()
    assert re.findall(r'<span class="target"[^>]*>(\w+)', view) == ["good", "film"]


def test_the_report_has_the_sentence_two_plots_and_both_heat_maps(model, tmp_path):
    rows = [{"text": HOSTILE, "label": LABEL}]
    model[0].save_pretrained(tmp_path / "<img src=x>")
    targets = {"goal": "hide", "method": "gae", "words": ["good", "<script>"]}
    result = tokenproof.compare(
        tmp_path / "<img src=x>", model, rows, targets=targets, tokenizer=model[1], out=tmp_path
    )
    page = Page((tmp_path / "report.html").read_text())
    page.assert_inert_and_offline()
    assert result.summary in page.text
    assert page.count("svg") == 2
    assert page.text.count(HOSTILE) == 4  # before and after, under gae and lrp
    assert page.count("span", **{"class": "target"}) == 4 * len(["good", *"<script>"])
    assert tokenproof.load_result(tmp_path)._repr_html_() == result._repr_html_()


@pytest.mark.parametrize("colours", ["truecolor", None])
def test_a_terminal_obeys_neither_markup_nor_escape_codes(model, colours):
    rows = tokenproof.explain(model, text="[bold]a \x1b]0;title\x07 \x9b2J \u202eb", target=0)
    console = Console(
        file=io.StringIO(), force_terminal=True, color_system=colours, no_color=False, width=500, record=True
    )
    print_document(rows._document(), console)
    assert not any(code in console.file.getvalue() for code in ("\x1b]", "\x07", "\x9b", "\u202e"))
    shown = console.export_text()
    assert LABEL in shown
    assert (
        r"[bold]a \x1b]0;title\x07 \x9b2J \u202eb" if colours else f"bold[{rows[0].features[1].score:+.2g}]"
    ) in shown


def test_one_row_shows_no_interval():
    assert estimated(estimate([2.0, None], seed=0), ".1f") == "2.0"
    assert estimated(estimate([1.0, 3.0], seed=0), ".1f") == "2.0 (1.0 to 3.0)"


@pytest.mark.parametrize(
    "text", ["# a", "1. a", "- a", "---", "a\n===", "    a", "[a](b) `c` <i>", "$a$ *b*"]
)
def test_no_block_lets_a_text_become_markdown(text):
    marked = Quote([Passage(f"{text} word", [Mark(len(text) + 1, len(text) + 5, underlined=True)])], text)
    blocks = [
        text,
        Decision("note", "", text),
        Verdict("pass", "x", text),
        Step(text),
        Paragraph(text, "item"),
        marked,
    ]
    page = Page(MarkdownIt("commonmark").render(as_markdown(Document("Title", blocks))))
    assert {tag for tag, _ in page.tags} == {"h2", "p", "ul", "li", "strong", "blockquote"}
    assert (page.count("h2"), page.count("li"), page.text.count(" ".join(text.split()))) == (1, 2, 7)


def test_a_plot_reads_no_formula_in_a_label():
    assert ">$a_$ &lt;b&gt;</text>" in as_svg(Figure("", lambda axes: axes.set_xlabel("$a_$ <b>")))
