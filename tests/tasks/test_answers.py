"""The statements of an answer, against plain transformers."""

import json
import re
from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from support.answering import PROMPT, language_model, log_odds

import tokenproof
from tokenproof import InputError
from tokenproof._models.networks.likelihood import log_odds_of_all, log_odds_of_each
from tokenproof._probing.sources import sources_of

PASSAGES = ["The plot is long. The music is bad.", "A great cast.", "It was dull. The ending is fine."]
QUESTION = "Is the film good?"
ROW = {"question": QUESTION, "context": PASSAGES, "answer": "It is not good [1]. The cast is great.[2]"}
SAID = [("", "It is not good."), ("It is not good.", " The cast is great.")]


@pytest.fixture(scope="module")
def network():
    return language_model()


def explain(network, rows=(ROW,), **options):
    return tokenproof.explain(network, rows, task="answer", quiet=True, **{"prompt": PROMPT, **options})


def without(passages, *features):
    left = list(passages)
    for one in sorted(features, key=lambda one: -one.start):
        text = left[one.segment]
        left[one.segment] = (text[: one.start].rstrip() + text[one.end :]).strip()
    return left


def test_each_statement_gets_a_line_with_the_falls_that_transformers_gives(network):
    found = explain(network, method="occlusion")
    assert [one.span.text for one in found] == ["It is not good [1].", "The cast is great.[2]"]
    for one, said in zip(found, SAID, strict=True):
        line, whole = one.to_dict(), log_odds(*network, PASSAGES, QUESTION, *said)
        assert ROW["answer"][line["span"]["start"] : line["span"]["end"]] == line["span"]["text"]
        assert (line["row"], line["own_answer"], line["target"]) == (0, False, said[1].strip())
        assert [feature["segment"] for feature in line["features"]] == [0, 0, 1, 2, 2]
        assert all(PASSAGES[f.segment][f.start : f.end] == f.text for f in one.features)
        falls = [whole - log_odds(*network, without(PASSAGES, f), QUESTION, *said) for f in one.features]
        assert [f.score for f in one.features] == pytest.approx(falls, abs=1e-4)
        assert one.output == pytest.approx(whole, abs=1e-4)
        assert one.output_without_context == pytest.approx(log_odds(*network, "", QUESTION, *said), abs=1e-4)


def test_all_the_statements_of_a_row_come_from_one_pass_for_each_edit(network):
    def passes(answer):
        seen = []
        table = network[0].get_input_embeddings()
        with table.register_forward_pre_hook(lambda _, inputs: seen.append(len(inputs[0]))):
            explain(network, [ROW | {"answer": answer}], method="occlusion")
        return sum(seen)

    passes("It is.")  # the first run also observes the network
    assert passes("It is good. It is bad. It is long.") == passes("It is good.")


@pytest.mark.parametrize("method", ["saliency", "grad-x-input"])
def test_a_gradient_is_that_of_the_statement(network, method):
    model, tokenizer = network
    context = " ".join(PASSAGES)
    found = explain(network, [ROW | {"context": context}], method=method)[1]
    asked = f"[CLS]user\n{context}\n{QUESTION}[SEP]\n[CLS]assistant\n{SAID[1][0]}"
    whole = tokenizer(asked + SAID[1][1], add_special_tokens=False, return_offsets_mapping=True)
    ids, first = torch.tensor(whole["input_ids"]), len(tokenizer.encode(asked, add_special_tokens=False))
    e = model.get_input_embeddings()(ids).detach().requires_grad_()
    log_p = (
        model(inputs_embeds=e[None]).logits[0].log_softmax(-1)[first - 1 : -1].gather(1, ids[first:, None])
    )
    (gradient,) = torch.autograd.grad(log_p.sum() - torch.log1p(-log_p.sum().exp()), e)
    by_token = (gradient.abs() if method == "saliency" else gradient * e).sum(-1).detach().numpy()
    ends = np.array(whole["offset_mapping"])[:, 1] - len("[CLS]user\n")
    starts = [0, *(one.end for one in found.features)]
    expected = [by_token[(a < ends) & (ends <= b)].sum() for a, b in pairwise(starts)]
    assert [one.score for one in found.features] == pytest.approx(expected, rel=1e-3, abs=1e-4)
    assert "segment" not in found.to_dict()["features"][0]


@pytest.mark.parametrize("method", ["gae", "attnlrp", "lrp", "attention", "rollout", "ig", "shapley"])
def test_the_named_methods_score_each_sentence(network, method):
    first, second = (
        [f.score for f in one.features] for one in explain(network, method=method, steps=4, tolerance=None)
    )
    assert len(first) == len(second) == 5
    assert not np.allclose(first, second)


def test_ig_moves_the_context_and_leaves_the_question_and_the_answer():
    model, tokenizer = network = language_model(rms_norm_eps=1.0)  # which smooths the path from zero
    (found,) = explain(network, [ROW | {"context": "A film.", "answer": "It is."}], method="ig", steps=64)
    asked = f"[CLS]user\nA film.\n{QUESTION}[SEP]\n[CLS]assistant\nIt is."
    pieces = ("[CLS]user\n", "[CLS]user\nA film.", asked.removesuffix("It is."), asked)
    before, through, prompt, ids = (tokenizer.encode(one, add_special_tokens=False) for one in pieces)
    e = model.get_input_embeddings()(torch.tensor(ids)).detach()
    e[len(before) : len(through)] = 0
    log_p = model(inputs_embeds=e[None]).logits[0].log_softmax(-1)
    p = sum(log_p[n - 1, ids[n]] for n in range(len(prompt), len(ids))).exp()
    change = found.output - (p / (1 - p)).log().item()
    assert found.features[0].score == pytest.approx(change, rel=1e-3)


@pytest.mark.parametrize("gap", [-60.0, 0.0, 60.0])
def test_log_odds_stay_exact_near_both_ends(gap):
    logits = torch.tensor([[gap, 0.0]] * 3)
    log_p = 3 * -np.logaddexp(0, -gap)
    expected = log_p - np.log(-np.expm1(log_p))
    each = log_odds_of_each(logits, torch.zeros(3, dtype=torch.long))
    assert float(log_odds_of_all(each)) == pytest.approx(expected, rel=1e-5)


def test_without_an_answer_the_model_writes_one(network, monkeypatch):
    model, tokenizer = network
    monkeypatch.setattr("tokenproof._tasks.answers._MOST_WRITTEN", 8)
    with pytest.warns(tokenproof.TokenproofWarning, match="stopped before their end"):
        (first, *_) = explain(network, [{"question": QUESTION, "context": "A great cast."}])
    turn = [{"role": "user", "content": f"A great cast.\n{QUESTION}"}]
    asked = tokenizer.apply_chat_template(turn, add_generation_prompt=True, return_tensors="pt")
    plain = model.generate(**asked, max_new_tokens=8, do_sample=False)[0, asked["input_ids"].shape[1] :]
    assert first.own_answer
    assert first.answer == tokenizer.decode(plain, skip_special_tokens=True).strip()
    assert "were given" not in first._repr_html_()


@pytest.fixture
def writing(monkeypatch):
    """Makes the model write this text, and gives the prompts that it was asked."""

    def write(text):
        def written(model, tokenizer, prompts, *_):
            asked.extend(prompts)
            return [text] * len(prompts)

        monkeypatch.setattr("tokenproof._tasks.own_answers.written", written)
        return asked

    asked = []
    return write


def test_an_answer_that_runs_out_of_room_ends_with_a_whole_statement(network, writing, monkeypatch):
    monkeypatch.setattr("tokenproof._tasks.answers._MOST_WRITTEN", 8)
    writing("It is not good [1]. The cast is")
    with pytest.warns(tokenproof.TokenproofWarning, match="stopped before their end"):
        (found,) = explain(network, [{"question": QUESTION, "context": PASSAGES}])
    assert found.answer == "It is not good [1]."


def test_a_model_without_turns_ends_its_answer_at_a_blank_line(writing):
    writing("\n\nIt is.\n\nQuestion:\nIs it long?")
    (found,) = explain(language_model(chat=None), [{"question": QUESTION, "context": "A film."}])
    assert found.answer == "It is."


@pytest.mark.filterwarnings("ignore:Going on")
@pytest.mark.parametrize("is_trained", [False, True])
def test_a_stopped_audit_keeps_the_answers_that_the_same_weights_wrote(
    writing, tmp_path, monkeypatch, is_trained
):
    network, asked = language_model(), writing("It is [1].")
    rows = [{"question": f"Is it {n}?", "context": PASSAGES[:1]} for n in range(6)]

    def stop(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as stopped:
        stopped.setattr("tokenproof._api.audit.run_checks", stop)
        with pytest.raises(KeyboardInterrupt):
            tokenproof.audit(network, rows, task="answer", quiet=True, out=tmp_path)
    network[0].lm_head.weight.data *= 1 + is_trained
    found = tokenproof.audit(network, rows, task="answer", quiet=True, out=tmp_path)
    assert len(asked) == 6 + (6 if is_trained else 2)  # two are a spot check
    assert [one.text for one in found.statements] == ["It is [1]."] * 6


def test_without_the_task_it_is_named(network):
    with pytest.raises(InputError, match=r"questions with their contexts.*task=.answer"):
        tokenproof.explain(network, [ROW])


@pytest.mark.parametrize("context", [PASSAGES, PASSAGES[0]])
def test_the_usual_prompt_is_the_one_in_the_manual(network, context):
    manual = (Path(__file__).parents[2] / "docs/how-to/answers.md").read_text("utf-8")
    (prompt,) = re.findall(r"```text\n([^`]*\{question\})\n```", manual)
    prompt = prompt if context is PASSAGES else prompt.partition("\n\n")[2]
    rows = [ROW | {"context": context}]
    assert explain(network, rows, prompt=None) == explain(network, rows, prompt=prompt)


def test_chinese_is_split_into_sentences(network):
    row = {"question": "谁来了？", "context": "天很冷。小明来了。他很高兴！", "answer": "小明来了。他很冷。"}
    found = explain(network, [row])
    assert [one.span.text for one in found] == ["小明来了。", "他很冷。"]
    assert [one.text for one in found[0].features] == ["天很冷。", "小明来了。", "他很高兴！"]


def test_a_typed_special_token_stays_text(network):
    seen = []
    row = {"question": "Is it [SEP] good?", "context": ["It [SEP] is.", "No."], "answer": "It [SEP] is."}
    explain(network)  # so that the network has been observed
    table = network[0].get_input_embeddings()
    with (
        table.register_forward_pre_hook(lambda _, inputs: seen.extend(inputs[0].tolist())),
        pytest.warns(tokenproof.TokenproofWarning, match="special to the tokenizer"),
    ):
        explain(network, [row], method="saliency")
    assert max(seen, key=len).count(network[1].sep_token_id) == 1


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"max_length": 40}, r"Row 1 takes \d+ tokens .* limit is 40.*max_length=\d+"),
        ({"rows": [ROW | {"context": "It is long. " * 200}]}, "limit is 512.*a model that reads more"),
        ({"rows": [{"question": "Why?", "context": "It is long. " * 200}]}, "limit is 512"),
        ({"prompt": "{text}"}, "must hold {context} once"),
        ({"target": "label"}, "each statement is the target"),
        ({"method": lambda texts, targets: []}, "own explainer"),
        ({"method": "self"}, "are its citations"),
        ({"endpoint": "http://localhost:9/v1"}, "already written"),
        ({"classes": ["a", "b"]}, "no classes"),
        ({"rows": [{"context": "A cast."}]}, "no question column"),
        ({"rows": [ROW | {"context": '["The plot is long.", "A gre'}]}, "cut short"),
        ({"rows": [ROW | {"context": [["The plot."]]}]}, "a list among its passages"),
    ],
)
def test_bad_input_is_refused(network, change, message):
    with pytest.raises(InputError, match=message):
        explain(network, **change)


def test_a_function_is_refused():
    with pytest.raises(InputError, match="needs a causal language model"):
        explain(lambda texts: [[0.5, 0.5]] * len(texts))


@pytest.mark.parametrize(
    "cell",
    [
        json.dumps(PASSAGES),
        repr(PASSAGES),
        str(np.array(PASSAGES)),
        json.dumps([{"text": p} for p in PASSAGES]),
    ],
)
@pytest.mark.parametrize("suffix", [".csv", ".xlsx"])
def test_a_cell_may_hold_a_list_of_passages(network, tmp_path, cell, suffix):
    frame = pd.DataFrame([{"Query": QUESTION, "Contexts": cell, "Response": 308}])
    (frame.to_csv if suffix == ".csv" else frame.to_excel)(file := tmp_path / f"rows{suffix}", index=False)
    (found,) = explain(network, file, method="attention")
    assert (found.question, found.passages, found.answer) == (QUESTION, tuple(PASSAGES), "308")


def test_a_proof_holds_for_plain_transformers(network):
    answers = ["It is good.", "It is bad.", "A long plot.", "The music is dull.", "Awful.", "Not a film."]
    found = explain(network, [ROW | {"answer": answer} for answer in answers], prove=True)
    assert {one.proof.reason == "from-memory" for one in found} == {True, False}
    for one in found:

        def output(passages, said=one.target):
            return log_odds(*network, passages, QUESTION, "", said)

        needed, enough, half = one.proof.needed, one.proof.enough, (output(PASSAGES) + output("")) / 2
        assert (one.proof.reason == "from-memory") == (output(PASSAGES) - output("") < 1) == (needed is None)
        if needed:
            assert needed.output == pytest.approx(output(needed.passages), abs=1e-4)
            assert output(needed.passages) < half <= output(enough.passages)
            places = list(zip(needed.segments, needed.spans, strict=True))
            gone = [f for f in one.features if (f.segment, (f.start, f.end)) in places]
            assert needed.passages == without(PASSAGES, *gone)
            assert all(output(without(PASSAGES, *{*gone} - {back})) >= half for back in gone)


def test_a_page_sets_each_statement_beside_its_sources(network, tmp_path):
    row = ROW | {"context": [*PASSAGES, "<script>It is.</script>"]}
    found = explain(network, [row], out=tmp_path / "sources.html", prove=True)
    page = (tmp_path / "sources.html").read_text()
    top = max(found[0].features, key=lambda one: one.score)
    assert (
        page.index("It is not good [1].") < page.index(f"<td>[{top.segment + 1}]") < page.index("great.[2]")
    )
    assert "what this model would need" in page
    assert "<script>It" not in page
    assert set(found.to_frame()["span_text"]) == {one.span.text for one in found}


@pytest.mark.parametrize("context", [PASSAGES, " ".join(PASSAGES)])
def test_the_lines_load_again(network, tmp_path, context):
    found = explain(network, [ROW | {"context": context}], out=tmp_path / "sources.jsonl", prove=True)
    assert tokenproof.load_result(tmp_path / "sources.jsonl") == found


@pytest.mark.parametrize("context", [[], "", None, [None, " "]])
def test_a_statement_with_no_context_is_from_memory(network, context):
    with pytest.warns(tokenproof.TokenproofWarning, match="has no context"):
        (found,) = explain(network, [ROW | {"context": context, "answer": "It is."}], prove=True)
    assert (found.features, found.proof.reason) == ((), "from-memory")
    assert found.output == pytest.approx(log_odds(*network, "", QUESTION, "", "It is."), abs=1e-4)


def test_a_model_without_turns_goes_on_after_a_space():
    model, tokenizer = language_model(chat=None)
    (found,) = explain((model, tokenizer), [ROW | {"context": "A film.", "answer": "It is."}], prompt=None)
    asked = f"Context:\nA film.\n\nQuestion:\n{QUESTION}\n\nAnswer:"
    first, said = tokenizer.encode(asked), tokenizer.encode(" It is.", add_special_tokens=False)
    log_p = model(torch.tensor([first + said])).logits[0, len(first) - 1 :].log_softmax(-1)
    assert found.probability == pytest.approx(
        log_p[range(len(said)), said].sum().exp().item(), rel=1e-3, abs=0
    )


def test_a_stopped_run_goes_on_from_its_last_row(network, tmp_path, monkeypatch):
    rows, searched = [ROW | {"answer": f"It is {n}."} for n in range(5)], []

    def search(corpus, advance):
        searched.append(corpus.rows[0].example.row)
        if searched == [0, 1, 2, 3, 4]:
            raise KeyboardInterrupt
        return sources_of(corpus, advance)

    monkeypatch.setattr(
        "tokenproof._api.explanations.sources_of", lambda c, a: search(c, a) if c.rows else []
    )
    with pytest.raises(KeyboardInterrupt):
        explain(network, rows, out=tmp_path / "sources.jsonl")
    with pytest.warns(tokenproof.TokenproofWarning, match="Going on"):
        found = explain(network, rows, out=tmp_path / "sources.jsonl")
    assert searched[5:] == [0, 1, 4]  # the first two are a spot check
    assert [one.target for one in found] == [row["answer"] for row in rows]
