"""The search for a statement's sources, against planted truths and plain transformers."""

import numpy as np
import pytest
import torch
from support.answering import PROMPT, language_model, log_odds

import tokenproof
from tokenproof._attribution import gates
from tokenproof._data.examples import Asked, Example
from tokenproof._data.words import sentence_spans
from tokenproof._models.encoded import TextUnit
from tokenproof._models.given import Given
from tokenproof._probing.settings import ExplainSettings
from tokenproof._probing.sources import Search
from tokenproof._probing.texts import Text
from tokenproof._tasks import open_for_its_task

PASSAGES = ("The plot is long. The music is bad. It is dull. A film. The end.",) * 8
ROW = {"question": "Is it good?", "context": PASSAGES[:2], "answer": "It is not good. The cast is great."}


def searched(value, propose):
    """Scores for 40 sentences, which were measured, and the edits that it took."""
    units = [TextUnit(n, *span, []) for n, text in enumerate(PASSAGES) for span in sentence_spans(text)]
    text, asked = Text(Example(0, "", asked=Asked("", PASSAGES, True, None)), units, 0), set()

    def read(deletions):
        asked.update(deletions)
        return np.array(
            [value(np.isin(np.arange(40), [*gone], invert=True)) for gone in deletions], dtype=float
        )

    return *Search(text, read).scores(propose), len(asked)


def proposing(**estimates):
    return lambda gone: np.array([estimates.get(f"s{n}", 0.0) * (n not in gone) for n in range(40)])


def test_edits_overrule_the_proposal():
    scores, measured, edits = searched(lambda kept: 6 * kept[7] + 2 * kept[30], proposing(s3=5, s30=4, s7=3))
    assert np.argsort(-scores)[:2].tolist() == [7, 30]
    assert scores[[7, 30, 3]] == pytest.approx([6, 2, 0])
    assert np.flatnonzero(measured).tolist() == [3, 7, 30]
    assert edits < 12


def test_sentences_that_back_each_other_up_share_their_effect():
    scores, measured, _ = searched(lambda kept: 8 * (kept[4] | kept[21]), proposing(s4=1, s21=1, s9=0.2))
    assert scores[[4, 21]] == pytest.approx([4, 4], abs=0.05)
    assert scores[measured].sum() == pytest.approx(8)
    assert 0 < scores[9] < scores[21] < scores[4]


def test_a_statement_may_have_many_sources():
    scores, *_ = searched(lambda kept: kept[:5] @ [7, 6, 5, 4, 3], proposing(s0=7, s1=6, s2=5, s3=4, s4=3))
    assert scores[:6] == pytest.approx([7, 6, 5, 4, 3, 0])


@pytest.mark.parametrize("propose", [proposing(s1=9), lambda gone: None], ids=["misled", "none"])
def test_without_a_sound_proposal_edits_go_from_passages_to_sentences(propose):
    scores, measured, edits = searched(lambda kept: 5 * kept[27], propose)
    assert (scores.argmax(), scores.max(), measured[27]) == (27, pytest.approx(5), True)
    assert edits < 20


def test_among_many_passages_the_search_by_edits_reads_the_context_only_a_few_times():
    passages, sentences_read = PASSAGES * 5, {}
    units = [TextUnit(n, *span, []) for n, text in enumerate(passages) for span in sentence_spans(text)]
    text = Text(Example(0, "", asked=Asked("", passages, True, None)), units, 0)

    def read(deletions):
        sentences_read.update({gone: len(units) - len(gone) for gone in deletions})
        return np.array([5.0 * (127 not in gone) for gone in deletions])

    scores, _ = Search(text, read).scores(lambda gone: None)
    assert (scores.argmax(), scores.max()) == (127, pytest.approx(5))
    assert sum(sentences_read.values()) < len(passages) / 2 * len(units)


@pytest.mark.parametrize(
    ("kind", "fields"),
    [
        ("llama", {}),
        ("mistral", {"sliding_window": 30, "num_key_value_heads": 1}),
        ("gpt2", {}),
        ("bloom", {}),
        ("mamba", {}),
    ],
)
@pytest.mark.parametrize("unit", ["sentence", "word"])
def test_the_measured_scores_add_up_to_the_fall_that_transformers_gives(kind, fields, unit):
    network = language_model(kind, **fields)
    row = ROW | {"context": ["Awful music. A plot.", "Great!"], "answer": "It is."}
    (found,) = tokenproof.explain(network, [row], task="answer", prompt=PROMPT, unit=unit, prove=False)
    measured = [one for one in found.features if one.measured]
    assert found.method == "sources"
    assert measured
    left = [
        "".join(
            passage[
                max((g.end for g in found.features if g.segment == n and g.end <= f.start), default=0) : f.end
            ]
            for f in found.features
            if f.segment == n and not f.measured
        ).strip()
        for n, passage in enumerate(row["context"])
    ]
    before, after = (
        log_odds(*network, texts, row["question"], "", "It is.") for texts in (row["context"], left)
    )
    assert sum(one.score for one in measured) == pytest.approx(before - after, abs=1e-3)


def test_a_gate_s_gradient_is_that_of_the_log_odds(monkeypatch):
    monkeypatch.setattr(gates, "_GATE", 0.0)
    model, tokenizer = language_model()
    answerer = open_for_its_task(Given(model, tokenizer, ExplainSettings(task="answer", prompt=PROMPT), []))
    asked = Asked(ROW["question"], PASSAGES[:2], True, ROW["answer"])
    (row,) = answerer.encode(Example(0, "", asked=asked).as_statements()[:1])
    ids, marked = torch.tensor(row.ids), torch.tensor(row.inputs["read_at"]).bool()
    in_context = np.flatnonzero(~np.array(row.special))

    def output(token, gate):
        mask = torch.full((len(ids), len(ids)), -torch.inf, dtype=torch.float64).triu(1)
        mask[in_context[-1] + 1 :, token] += gate
        with torch.no_grad():
            log_p = model(ids[None], attention_mask=mask[None, None]).logits[0].log_softmax(-1)
        p = log_p[marked].gather(1, ids.roll(-1)[marked, None]).sum().exp()
        return float((p / (1 - p)).log())

    tokens = in_context[::7]
    slopes = [(output(token, 0.01) - output(token, -0.01)) / 0.02 for token in tokens]
    assert gates.gate_scores(answerer.network, row)[tokens] == pytest.approx(slopes, abs=2e-3, rel=0.01)
