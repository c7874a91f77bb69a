import random

import pytest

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
