"""What labelling tools export."""

import json

import datasets
import pandas as pd
import pytest

from tokenproof import InputError, TokenproofWarning
from tokenproof._data.labels import class_sets
from tokenproof._data.reading import LABELLED, Wanted, read_examples
from tokenproof._data.settings import DataSettings


def read(source, wanted=LABELLED, **options):
    return [(row.text, row.label) for row in read_examples(source, DataSettings(**options), wanted).rows]


@pytest.fixture
def file(tmp_path):
    def saved(name, content):
        (tmp_path / name).write_text(content)
        return tmp_path / name

    return saved


def test_only_an_accepted_label_of_prodigys_is_gold():
    rows = [{"text": answer, "label": "pos", "answer": answer} for answer in ("accept", "reject", "ignore")]
    with pytest.warns(TokenproofWarning, match="Row 2 .* does not accept, like 1 more"):
        assert read(rows) == [("accept", "pos"), ("reject", None), ("ignore", None)]
    assert [label for _, label in read(rows, label_column="answer")] == ["accept", "reject", "ignore"]
    assert {label for _, label in read([*rows, {"text": "a", "label": "pos", "answer": "Paris"}])} == {"pos"}


@pytest.mark.parametrize("line", ["__label__{1} {0}", "__label__{1}\t{0}", "{0} __label__{1}"])
def test_fasttexts_labels_are_labels(file, line):
    rows = [("a dull,  slow film", "neg"), ("good", "pos")]
    assert read(file("a.txt", "\n".join(line.format(*row) for row in rows))) == rows


def test_fasttexts_lines_with_several_labels_or_none(file):
    with pytest.warns(TokenproofWarning, match="Row 3 .* no label"):
        found = read(file("a.txt", "__label__a __label__b both\n__label__a one\nnone"))
    assert found == [("both", ["a", "b"]), ("one", ["a"]), ("none", None)]


def test_a_text_that_mentions_fasttexts_prefix_stays_whole(file):
    lines = ["write __label__spam first", "then train"]
    assert read(file("a.txt", "\n".join(lines)), Wanted()) == [(line, None) for line in lines]


@pytest.mark.parametrize("classes", [["pos", "neg"], ["__label__pos", "__label__neg"]])
def test_fasttexts_labels_match_classes_with_or_without_the_prefix(file, classes):
    examples = read_examples(file("a.txt", "__label__neg dull\n__label__pos good"), DataSettings(), LABELLED)
    assert class_sets(examples, classes) == [[1], [0]]


TASKS = [
    {"id": 1, "data": {"text": "good"}, "annotations": [{"result": [{"value": {"choices": ["pos"]}}]}]},
    {"id": 2, "data": {"text": "dull"}, "annotations": []},
]
CHOICE = "annotations.0.result.0.value.choices.0"


@pytest.mark.parametrize("holder", [list, pd.DataFrame, datasets.Dataset.from_list])
def test_a_dotted_name_reaches_into_objects_and_lists(holder):
    with pytest.warns(TokenproofWarning, match="Row 2 .* no label"):
        found = read(holder(TASKS), text_column="data.text", label_column=CHOICE)
    assert found == [("good", "pos"), ("dull", None)]


@pytest.mark.parametrize("options", [{}, {"text_column": "data"}, {"text_column": "data.txet"}])
def test_a_message_offers_the_dotted_names(file, options):
    with pytest.raises(InputError, match=f"'data.text', '{CHOICE}'"):
        read(file("a.json", json.dumps(TASKS)), Wanted(), **options)


def test_a_column_with_a_dot_in_its_name_comes_first():
    assert read([{"a.b": "flat", "a": {"b": "nested"}}], Wanted(), text_column="a.b") == [("flat", None)]
