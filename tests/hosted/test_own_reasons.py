"""A hosted model, whose causes are known, is asked for its reasons."""

import json

import pytest
from support.chat_server import PROMPT, ChatServer, saying
from support.reasons import STYLES, cues_of, log_odds, reviews
from typer.testing import CliRunner

import tokenproof
from tokenproof._cli import app
from tokenproof._explainers.stated import REQUEST

pytestmark = pytest.mark.filterwarnings("ignore:.*gives no log-probabilities")

TRUE, FALSE = STYLES["the cues"][0], STYLES["idle words"][0]


def audited(reasons, logprobs, texts, **options):
    with ChatServer(log_odds, logprobs=logprobs, reasons=reasons) as server:
        found = tokenproof.audit("mock", texts, **server.options, **options)
    assert list(found.methods) == ["self"]
    assert found.enough_evidence
    assert len(server.requests) <= 5000
    return found.verdict


@pytest.mark.parametrize(
    ("reasons", "logprobs", "verdict"),
    [(TRUE, True, "pass"), pytest.param(FALSE, False, "fail", marks=pytest.mark.slow)],
)
def test_a_verdict_on_thousands_of_long_texts_takes_at_most_5000_calls(reasons, logprobs, verdict):
    assert audited(reasons, logprobs, reviews(2000, words=100)) == verdict


@pytest.mark.slow
@pytest.mark.parametrize("words", [8, 25])
@pytest.mark.parametrize("logprobs", [True, False])
def test_true_reasons_pass_and_false_ones_fail(logprobs, words):
    verdicts = [audited(reasons, logprobs, reviews(500, words), method="self") for reasons in (TRUE, FALSE)]
    assert verdicts == ["pass", "fail"]


@pytest.mark.filterwarnings("ignore:.*replies were none of")
def test_a_text_that_got_no_answer_is_not_said_to_have_got_no_reasons():
    texts = ["the room was awful", "the staff were good", "a forbidden thing to ask"]
    with ChatServer(log_odds, fault=lambda one: "forbidden" in one.text and saying("I cannot")) as server:
        stated = tokenproof.audit("mock", texts, **server.options).methods["self"].stated
        rows = tokenproof.explain("mock", texts, method="self", prove=True, **server.options)
    assert (stated.texts, stated.no_reasons) == (2, 0)
    assert [row.reply for row in rows] == ['["awful"]', '["good"]', None]
    assert json.dumps(rows[2].to_dict(), allow_nan=False)
    assert "no answer" in rows._repr_html_()


def test_the_request_is_a_second_turn_after_the_models_own_answer():
    text = "the room was awful , though the staff were good"
    with ChatServer(log_odds, reasons=lambda text: json.dumps([*cues_of(text), "zebra"])) as server:
        words = ["explain", "mock", "--text", text, "--method", "self", "--prove", *server.flags]
        done = CliRunner().invoke(app, words, catch_exceptions=False)
    (asked,) = [one.body["messages"] for one in server.requests if one.body["messages"][1:]]
    assert [(turn["role"], turn["content"]) for turn in asked] == [
        ("user", PROMPT.format(text=text)),
        ("assistant", "No"),
        ("user", REQUEST),
    ]
    line = json.loads(done.stdout)
    assert [one["text"] for one in line["features"] if one["score"]] == ["awful"]
    assert (line["absent"], line["proof"]["verdict"]) == (["zebra"], "holds")
