import datasets
import pytest

from tokenproof import InputError
from tokenproof._data.labels import class_sets, distinct_classes
from tokenproof._data.reading import LABELLED, read_examples
from tokenproof._data.settings import DataSettings


def labelled(source):
    source = [{"text": "a", "label": label} for label in source] if isinstance(source, list) else source
    return read_examples(source, DataSettings(), LABELLED)


@pytest.mark.parametrize(
    ("labels", "classes", "expected"),
    [
        (["positive", " Negative", "1E+00", "0.0"], ["NEGATIVE", "POSITIVE"], [[1], [0], [1], [0]]),
        ([1, 2, 3], ["1", "2", "3"], [[0], [1], [2]]),
        ([0, 1, 2], ["1", "2", "3"], [[0], [1], [2]]),
        ([True, False], ["false", "true"], [[1], [0]]),
        ([True, "FALSE"], ["LABEL_0", "LABEL_1"], [[1], [0]]),
        ([["b", "c"], [], '["a"]'], ["a", "b", "c"], [[1, 2], [], [0]]),
        ([[0, 1, 1], [1.0, 0, 0]], ["a", "b", "c"], [[1, 2], [0]]),
        (["['b', 'c']", "['a' 'b']", "[]"], ["a", "b", "c"], [[1, 2], [0, 1], []]),
        (["[0 1 1]", "[1. 0. 0.]", "[true, false, true]"], ["a", "b", "c"], [[1, 2], [0], [0, 2]]),
        (["[spam]"], ["ham", "[spam]"], [[1]]),
        ([[0, 2], [1]], ["a", "b", "c"], [[0, 2], [1]]),
    ],
)
def test_labels_match_by_name_or_by_index(labels, classes, expected):
    assert class_sets(labelled(labels), classes) == expected


@pytest.mark.parametrize(
    ("labels", "classes"),
    [([1, 2], ["no", "yes"]), ([0, 3], ["1", "2", "3"]), ([-1], ["a", "b"]), ([True], ["REAL", "FAKE"])],
)
def test_labels_that_fit_neither_way_are_refused(labels, classes):
    with pytest.raises(InputError, match="the model's labels are"):
        class_sets(labelled(labels), classes)


@pytest.mark.parametrize("as_file", [False, True])
def test_a_data_sets_class_names_win_over_its_numbers(tmp_path, as_file):
    features = {
        "text": datasets.Value("string"),
        "label": datasets.ClassLabel(names=["entailment", "contradiction"]),
    }
    data = datasets.Dataset.from_dict({"text": ["a", "b"], "label": [0, 1]}, datasets.Features(features))
    data.to_parquet(tmp_path / "a.parquet")
    examples = labelled(tmp_path / "a.parquet" if as_file else data)
    assert class_sets(examples, ["CONTRADICTION", "ENTAILMENT"]) == [[1], [0]]
    assert class_sets(examples, ["LABEL_0", "LABEL_1"]) == [[0], [1]]
    assert distinct_classes(examples) == ["entailment", "contradiction"]
    with pytest.raises(InputError, match="'entailment'"):
        class_sets(examples, ["no", "yes"])


def test_a_data_sets_neg_and_pos_are_a_models_negative_and_positive():
    features = datasets.Features(
        {"text": datasets.Value("string"), "label": datasets.ClassLabel(names=["neg", "pos"])}
    )
    examples = labelled(datasets.Dataset.from_dict({"text": ["a"], "label": [0]}, features))
    assert class_sets(examples, ["POSITIVE", "NEGATIVE"]) == [[1]]


def test_a_new_heads_classes_are_sorted_and_spelled_one_way():
    assert distinct_classes(labelled([10, "2", 2.0, -1])) == ["-1", "2", "10"]
    assert distinct_classes(labelled(["Spam", "ham ", "spam"])) == ["ham", "spam"]
