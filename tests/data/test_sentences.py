import random

import pytest
from support import bag, linear, tagger, tiny

import tokenproof
from tokenproof._attribution.settings import METHODS, TRACED_METHODS
from tokenproof._data.words import sentence_spans, word_spans


@pytest.mark.parametrize(
    "marked",
    [
        "Dr. Smith met Mrs. Jones in the U.S. on Jan. 5. |They left.",
        "It costs $3.50, i.e. too much. |See www.example.com or ask a@example.org. |Thanks!",
        'He said "It is bad. Really bad." and left. |Fine.',
        "Great film.<br /><br />|But too long<BR>|and dull",
        "<br />A title\r\n\r\n\r\n|A line that is\nwrapped.",
        "the soup was cold . |the staff were kind .",
        "这部电影很好。|我很喜欢！|你呢？",
        "今日は晴れです。|明日は雨でしょう。",
        "यह अच्छा है। |मुझे पसंद है।",
        "I 😀 it. |Cafe\u0301 \ud83d is fine. |Yes",
        " ",
    ],
)
def test_boundaries(marked):
    text = marked.replace("|", "")
    found = [text[start:end] for start, end in sentence_spans(text)]
    assert found == [one.strip() for one in marked.split("|") if one.strip()]


def test_every_word_lies_in_one_sentence():
    rng = random.Random(0)
    pieces = [*".!?。\"'()「」\n\r\0  é😀\u0301", "Dr", "A", "b", "3", "<br />", "\n\n", "好"]
    for _ in range(500):
        text = "".join(rng.choices(pieces, k=rng.randrange(30)))
        sentences = sentence_spans(text)
        for start, end in word_spans(text):
            assert sum(first <= start and end <= last for first, last in sentences) == 1, ascii(text)


REVIEW = "Dr. Lee saw the film. It was good, not great!  The end was dull."
SENTENCES = ["Dr. Lee saw the film.", "It was good, not great!", "The end was dull."]


@pytest.mark.parametrize("method", ["occlusion", "shapley"])
def test_a_function_is_explained_by_what_each_sentence_adds(method):
    (row,) = linear.explain(text=REVIEW, unit="sentence", method=method)
    assert [one.text for one in row.features] == SENTENCES
    assert [one.score for one in row.features] == pytest.approx(list(map(linear.log_odds, SENTENCES)))


@pytest.mark.parametrize("method", METHODS)
def test_every_method_scores_the_sentences_of_a_pair(method):
    options = {"text": REVIEW, "pair": "Good. Bad.", "method": method, "steps": 4, "quiet": True}
    (row,), (words,) = (
        tokenproof.explain(tiny.build("bert"), unit=u, **options) for u in ("sentence", "word")
    )
    assert [one.text for one in row.features] == [*SENTENCES, "Good.", "Bad."]
    if method in TRACED_METHODS:
        assert sum(one.score for one in row.features) == pytest.approx(
            sum(one.score for one in words.features)
        )


def test_an_entitys_name_stands_apart_in_its_sentence():
    for line in tokenproof.explain(tagger.build(), text=REVIEW, unit="sentence", method="occlusion"):
        assert line.span.text in [one.text for one in line.features]


def test_an_audit_grades_sentences_and_still_names_words():
    rows = (row["text"].split() for row in bag.rows(120))
    by_text = [[f"{' '.join(words[n : n + 3]).capitalize()}!" for n in range(0, 12, 3)] for words in rows]
    texts = list(map(" ".join, by_text))

    def exact(texts, targets):
        return linear.contributions([text.lower() for text in texts], targets)

    def first(texts, _):
        return [[(0, 1, 1.0), (len(text) - 1, len(text), 0.0)] for text in texts]

    explainers = {"exact": exact, "first": first}
    result = linear.audit(
        data=texts, unit="sentence", method="shapley", explainers=explainers, forbid=["bad"]
    )
    verdicts = {name: one.verdict for name, one in result.methods.items()}
    assert verdicts == {"shapley": "pass", "exact": "pass", "first": "fail"}
    assert {one.word for one in result.methods["first"].misled_texts} <= set().union(*by_text)
    assert "top sentences" in result.to_markdown()
    assert (result.reliance[0].word, result.gates[0].words) == ("awful", ["bad"])
