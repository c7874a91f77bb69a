"""The commands on a hosted model, with log-probabilities and without."""

import math

import pytest
from support import sentiment
from support.chat_server import WEIGHTS, ChatServer, log_odds, saying

import tokenproof
from tokenproof import InputError

ROWS = sentiment.rows(20, seed=3)

pytestmark = pytest.mark.filterwarnings("ignore::tokenproof.TokenproofWarning")


@pytest.mark.parametrize("logprobs", [True, False])
def test_a_proof_names_the_word_that_decides(logprobs):
    with ChatServer(logprobs=logprobs) as server:
        (row,) = tokenproof.explain(
            "mock", text="it is a dull film", prove=True, max_calls=300, **server.options
        )
    assert (row.proof.needed.text, row.proof.needed.prediction) == ("it is a film", "positive")
    assert (row.proof.enough.text, row.proof.verdict) == ("dull", "holds")


@pytest.mark.parametrize("logprobs", [True, pytest.param(False, marks=pytest.mark.slow)])
def test_gates_close_on_what_the_model_does_and_on_a_change(logprobs, tmp_path):
    def refusing(request):
        return saying(None, refusal="I cannot") if request.text == ROWS[0]["text"] else None

    with ChatServer(logprobs=logprobs, fault=refusing, noise=0.02) as server:
        options = {"method": "none", "max_calls": 1800, **server.options}
        first = tokenproof.audit("mock", ROWS, out=tmp_path / "first", **options)
        assert int(first.environment["calls"]) == len(server.requests)
        same = tokenproof.audit("mock", ROWS, since=tmp_path / "first", **options)
        server.formula = lambda text: log_odds(text) - 9 * ("film" in text.split())
        changed = tokenproof.audit("mock", ROWS, since=tmp_path / "first", forbid="film", **options)
    assert first.reliance[0].word in WEIGHTS
    assert first.accuracy.mean == pytest.approx(1 - 1 / first.rows)
    assert any("a refusal 'I cannot'" in line for line in first.limits)
    assert not same.blocked
    assert "forbid" in [gate.name for gate in changed.gates if gate.closed]


def test_perturb_rewords_a_hosted_models_texts():
    with ChatServer() as server:
        found = tokenproof.perturb(
            "mock",
            ["it is a good film , but dull"],
            synonyms={"good": ["great"]},
            method="occlusion",
            **server.options,
        )
    assert found.examples[0].perturbed == "it is a great film , but dull"


def test_chats_and_pairs_are_sent_as_they_are():
    chat = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "good {pair}"}]
    with ChatServer() as server:
        tokenproof.explain("mock", [chat], method="occlusion", **server.options | {"prompt": "Q: {text}"})
        sent, count = server.requests[0].body["messages"], len(server.requests)
        tokenproof.explain("mock", text="a", pair="b", **server.options | {"prompt": "{pair} after {text}"})
    assert sent == [chat[0], {"role": "user", "content": "Q: good {pair}"}]
    assert server.requests[count].text == "b after a"


def test_a_model_on_this_machine_can_be_the_reference():
    def same_formula(texts):
        return [[1 - p, p] for p in (1 / (1 + math.exp(-log_odds(text))) for text in texts)]

    with ChatServer() as server:
        texts = ["a good dull film", "it is bad , not fine"]
        found = tokenproof.audit("mock", texts, method="shapley", reference=same_formula, **server.options)
    assert found.methods["shapley"].reference_agreement.mean > 0.7


def test_what_needs_a_network_is_refused(tmp_path):
    with ChatServer() as server:
        audit = tokenproof.audit("mock", ROWS[:2], method="none", out=tmp_path / "run", **server.options)
        calls, question = len(server.requests), [{"question": "Why?", "context": "It is.", "answer": "So."}]
        with pytest.raises(InputError, match="endpoint"):
            tokenproof.explain("mock", question, task="answer", endpoint=server.url)
        with pytest.raises(InputError, match="endpoint"):
            tokenproof.repair("mock", ROWS, eval=ROWS, remove="film", endpoint=server.url)
    assert len(server.requests) == calls
    assert not audit.repairable
