"""What is read from a reply, against the formula that the server holds."""

import math
import re
import zlib

import numpy as np
import pytest
from support import sentiment
from support.chat_server import WEIGHTS, ChatServer, error, log_odds, saying

import tokenproof
from tokenproof import InputError, TokenproofWarning
from tokenproof._models.hosted.completion import Completion
from tokenproof._models.hosted.odds import odds_in

TEXTS = [row["text"] for row in sentiment.rows(20, seed=0)]


def completion(*arguments, **keywords):
    return Completion.of(saying(*arguments, **keywords).body)


def explained(server, text, **options):
    return tokenproof.explain("mock", text=text, **server.options | {"method": "occlusion"} | options)


def scores(row):
    return {feature.text: feature.score for feature in row.features}


def test_spellings_are_summed_into_the_formulas_log_odds():
    with ChatServer() as server:
        rows = explained(server, TEXTS[:3])
    for row in rows:
        truth = log_odds(row.text)
        assert row.prediction == ("positive" if truth > 0 else "negative")
        assert row.probability == pytest.approx(1 / (1 + math.exp(-abs(truth))))
        expected = {word: np.sign(truth) * WEIGHTS.get(word, 0) for word in row.text.split()}
        assert scores(row) == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize(
    ("content", "answer"),
    [
        *[(one, 1) for one in ["Yes", " yes.", "**YES**", "Yes, it is", "Yes\nIt", "<think>No</think>\nYes"]],
        *[(one, None) for one in ["", None, "No idea", "Nothing", "Yes/No", "Yes or no?", "Ye", "I say Yes"]],
        ("<think>Yes, but", None),
        ([{"type": "text", "text": "No"}], 0),
    ],
)
def test_a_reply_is_a_class_only_if_it_opens_with_the_label_alone(content, answer):
    assert completion(content).answer(["No", "Yes"]) == answer


def test_a_refusal_or_a_label_that_may_have_gone_on_is_no_class():
    assert completion(None, refusal="No.").answer(["No", "Yes"]) is None
    assert completion("No", ending="content_filter").answer(["No", "Yes"]) is None
    assert completion("1", ending="length").answer(["1", "10"]) is None
    assert [completion(one).answer(["1", "10"]) for one in ("1", "10", "1.5")] == [0, 1, None]
    assert completion("正面。").answer(["负面", "正面"]) == 1


def test_a_label_of_several_tokens_goes_by_its_first_unless_another_shares_it():
    top = {"T": math.log(0.5), "Safe": math.log(0.3), " toxic": math.log(0.1), "S": math.log(0.05)}
    assert completion("Toxic", top).chances(["safe", "toxic"]) == pytest.approx([0.3, 0.6])
    assert completion("very good", {"very": -0.1, "bad": -3}).chances(["very bad", "very good"]) is None


@pytest.mark.parametrize(
    ("others", "bound"),
    [({"I": 0.05, "The": 0.01}, 0.01), ({"I": 0.097}, 0.003), ({"I": 0.05, "No": 0, "The": 0.01}, 0.01)],
)
def test_a_label_that_is_not_listed_gets_its_upper_bound(others, bound):
    top = {token: math.log(p) if p else -9999 for token, p in ({"Yes": 0.9} | others).items()}
    no, yes, _, unknown = odds_in(completion("Yes", top), ["No", "Yes"])
    assert (yes - no, unknown) == pytest.approx((math.log(0.9 / bound), 1), abs=1e-3)


def test_bounds_are_said_to_be_bounds_and_their_texts_are_not_graded():
    def too_sure(request):
        return saying("Yes", {"Yes": -1e-4, "I": -10, "No": -9999.0}) if "great" in request.text else None

    rows = sentiment.rows(12, seed=1)
    with ChatServer(fault=too_sure) as server, pytest.warns(TokenproofWarning, match="upper bound"):
        (row,), audit = (
            explained(server, "a great film"),
            tokenproof.audit("mock", rows, method="self", **server.options),
        )
    assert (row.output, row.to_dict()["bound"]) == (pytest.approx(10, abs=1e-3), True)
    bounded = sum("great" in one["text"] for one in rows)
    assert bounded
    assert any(line.startswith(f"{bounded} texts were not graded") for line in audit.limits)


@pytest.mark.parametrize("logprobs", [True, False])
def test_replies_that_are_no_class_are_counted_and_shown(logprobs):
    odd = {
        "sun": saying(None, refusal="I cannot help"),
        "moon": saying(""),
        "star": saying("Maybe", {"Maybe": -0.7, "Yes": -1.0, "No": -3.0}),
        "sky": saying("Y", ending="length"),
    }
    with ChatServer(logprobs=logprobs, fault=lambda request: odd.get(request.text)) as server:
        with pytest.warns(TokenproofWarning) as warnings:
            rows = explained(server, ["good", *odd], prove=True)
        count = sum(request.text in odd for request in server.requests)
    assert {(row.prediction, row.probability, row.output) for row in rows[1:]} == {("no answer", None, None)}
    assert "no answer" in rows._repr_html_()
    (said,) = [str(one.message) for one in warnings if "none of" in str(one.message)]
    assert int(said.split()[0]) == count
    assert len(re.findall("a refusal 'I cannot help'|an empty reply|'Maybe'|'Y…'", said)) == 3


@pytest.mark.parametrize("code", ["content_filter", "invalid_prompt"])
def test_a_text_that_the_hosts_filter_turns_away_is_a_refusal(code):
    with (
        ChatServer(fault=lambda one: "awful" in one.text and error(400, "Flagged", code=code)) as server,
        pytest.warns(TokenproofWarning, match="a refusal"),
    ):
        assert [row.prediction for row in explained(server, ["good", "awful"])] == ["positive", "no answer"]


def test_the_fix_is_named_when_a_lone_text_gets_no_label():
    with ChatServer() as server, pytest.warns(TokenproofWarning, match="'Yes'.*label_words"):
        explained(server, "good", label_words=None)


def test_a_prompt_that_gets_no_label_is_refused_before_much_is_paid():
    with ChatServer(fault=lambda _: saying("Positive")) as server:
        with pytest.raises(InputError, match=r"16 of 16 replies.*'Positive'.*label_words"):
            explained(server, TEXTS)
        assert len(server.requests) == 16
        server.fault = None
        assert explained(server, TEXTS[:16])[0].probability


@pytest.mark.parametrize(
    "behaviour",
    [
        {"logprobs": False},
        {"fault": lambda request: saying("Yes") if request.text == "a good" else None},
        {
            "fault": lambda request: (
                saying("Yes", {"Yes": 0, "No": -9999}) if log_odds(request.text) > -4 else None
            )
        },
    ],
    ids=["never", "not for a later text", "for the answer alone"],
)
def test_without_log_probabilities_only_labels_are_used(behaviour):
    with ChatServer(**behaviour) as server, pytest.warns(TokenproofWarning, match="only its labels"):
        row = explained(server, ["a good film", *TEXTS[:9]], max_calls=300)[0]
    assert (row.prediction, row.probability, row.measure) == ("positive", None, "share of answers")


def test_accidents_change_no_score():
    accidents = {12: saying("Yes"), 13: saying("Y", ending="length")}
    with (
        ChatServer(fault=lambda request: accidents.get(request.number)) as server,
        pytest.warns(TokenproofWarning),
    ):
        (row,) = explained(server, "it is a good film , and a fine one", concurrency=1)
    assert scores(row) == pytest.approx({word: WEIGHTS.get(word, 0) for word in row.text.split()}, abs=1e-5)


def test_noise_is_measured_and_averaged_until_it_is_under_the_bar():
    with (
        ChatServer(noise=0.3) as server,
        pytest.warns(TokenproofWarning, match="after averaging"),
    ):
        rows = explained(server, TEXTS[:6], concurrency=1)
    idle = [score for row in rows for word, score in scores(row).items() if word not in WEIGHTS]
    assert 2.5 * np.std(idle) < rows[0].jitter <= 1
    with ChatServer(noise=3) as server, pytest.raises(InputError, match="told from its noise"):
        explained(server, TEXTS)


@pytest.mark.filterwarnings("ignore::tokenproof.TokenproofWarning")
def test_noise_alone_is_no_effect():
    rows = sentiment.rows(8, seed=2)
    with ChatServer(lambda _: 0.3, noise=0.1) as server:
        audit = tokenproof.audit("mock", rows, method="none", forbid="film", concurrency=1, **server.options)
        proved = explained(server, TEXTS[:3], prove=True, concurrency=1)
    assert [one.word for one in audit.reliance] == ["film"]
    assert "relies on" not in audit.gates[0].reason
    assert not audit.interactions
    assert {row.proof.verdict for row in proved} == {"unproved"}


@pytest.mark.filterwarnings("ignore::tokenproof.TokenproofWarning")
def test_an_edit_that_is_refused_shows_no_effect():
    rows = sentiment.rows(10, seed=4)
    texts = [row["text"] for row in rows]

    def refusing(request):
        is_refused = request.text not in texts and zlib.crc32(request.text.encode()) % 6 == 0
        is_refused |= request.text == texts[-1]
        return is_refused and saying("Sorry", {"Sorry": -0.7, "Yes": -1.0, "No": -3.0})

    with ChatServer(fault=refusing) as server:
        audit = tokenproof.audit("mock", rows, method="none", **server.options)
        lines = [*explained(server, texts[:4], prove=True), *explained(server, texts[:1], method="shapley")]
    assert int(audit.environment["unanswered_calls"]) > 30
    assert {one.word in WEIGHTS for one in audit.reliance if abs(one.effect or 0) > 1e-4} == {True}
    assert not [*audit.interactions, *(kind for kind in audit.kinds if not kind.members)]
    idle = [score for line in lines for word, score in scores(line).items() if word not in WEIGHTS]
    assert idle == pytest.approx([0] * len(idle), abs=1e-4)
    assert "misleads" not in {line.proof.verdict for line in lines[:4]}
