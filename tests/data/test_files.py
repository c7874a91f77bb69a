"""Every format, as people save it, gives the same rows or a message that names the cause."""

import csv
import gzip
import io
import json
import zipfile

import datasets
import openpyxl
import pandas as pd
import pyarrow
import pytest

from tokenproof import InputError, TokenproofWarning
from tokenproof._data.labels import class_sets, distinct_classes
from tokenproof._data.reading import LABELLED, MOST_CHARACTERS, read_examples
from tokenproof._data.settings import DataSettings

TEXTS = ['“Café”, he said; "no"', "two\nlines\tand a tab", "NA", "007"]
LABELS = [1, 0, 0, 1]
RECORDS = [{"text": text, "label": label} for text, label in zip(TEXTS, LABELS, strict=True)]


def read(source, **options):
    examples = read_examples(source, DataSettings(**options), LABELLED)
    return [row.text for row in examples.rows], [own for (own,) in class_sets(examples, ["no", "yes"])]


def saved(folder, name, content):
    (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return folder / name


def delimited(delimiter=",", ending="\n", header=("text", "label"), above=()):
    stream = io.StringIO()
    csv.writer(stream, delimiter=delimiter, lineterminator=ending, quoting=csv.QUOTE_NONNUMERIC).writerows(
        [*above, header, *zip(TEXTS, LABELS, strict=True)]
    )
    return stream.getvalue()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("delimiter", [",", ";", "\t"])
@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
def test_delimited_text(tmp_path, encoding, delimiter, ending):
    assert read(saved(tmp_path, "a.csv", delimited(delimiter, ending).encode(encoding))) == (TEXTS, LABELS)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", delimited(header=(" Text ", "LABEL"))),
        ("a.csv", delimited(above=[["Reviews, 2026"], [], ["", ""]]) + ",\n\n"),
        ("a.csv", delimited(";", above=[["Text"], ["exported, in full"]])),
        ("a.TSV.gz", gzip.compress(delimited("\t").encode())),
        ("a.jsonl", "\ufeff" + "\r\n\r\n".join(json.dumps(record) for record in RECORDS)),
        ("a.json", json.dumps(RECORDS)),
        ("a.json", json.dumps({"version": 1, "data": RECORDS})),
        ("a.json", json.dumps({"text": TEXTS, "label": ["Yes ", "NO", "0.0", 1.0]})),
        ("a.json", pd.DataFrame(RECORDS).to_json()),
        ("a.parquet", pd.DataFrame(RECORDS).to_parquet()),
    ],
    ids=lambda value: value if len(value) < 12 else "",
)
def test_other_ways_to_save_the_same_rows(tmp_path, name, content):
    assert read(saved(tmp_path, name, content)) == (TEXTS, LABELS)


def test_a_workbook(tmp_path):
    book = openpyxl.Workbook()
    for row in [["Reviews"], [], ["Text", "Label"], *zip(TEXTS, LABELS, strict=True)]:
        book.active.append(row)
    extra = book.create_sheet()
    book.save(tmp_path / "a.xlsx")
    assert read(tmp_path / "a.xlsx") == (TEXTS, LABELS)
    extra.append(["more"])
    book.save(tmp_path / "a.xlsx")
    with pytest.raises(InputError, match="2 sheets"):
        read(tmp_path / "a.xlsx")


@pytest.mark.parametrize(
    "source",
    [
        RECORDS,
        iter(RECORDS),
        pd.DataFrame(RECORDS),
        datasets.Dataset.from_list(RECORDS),
        {"text": TEXTS, "label": LABELS},
    ],
    ids=lambda source: type(source).__name__,
)
def test_data_in_memory(source):
    assert read(source) == (TEXTS, LABELS)


@pytest.mark.parametrize("texts", [['"open', "middle", 'close"'], ['"great" film', 'a 5" nail', "x"]])
def test_unquoted_tsv_keeps_its_stray_quotation_marks(tmp_path, texts):
    content = "sentence\tlabel\n" + "".join(f"{text}\t1\n" for text in texts)
    assert read(saved(tmp_path, "a.tsv", content)) == (texts, [1, 1, 1])


def test_a_space_after_the_separator_is_part_of_it_only_if_the_header_has_one_too(tmp_path):
    assert read(saved(tmp_path, "a.csv", 'label, text\n1, "a, b"\n0, c\n')) == (["a, b", "c"], [1, 0])
    assert read(saved(tmp_path, "a.csv", "label,text\n0, c\n")) == ([" c"], [0])


def test_a_row_with_no_text_is_counted_and_left_out(tmp_path):
    lines = '{"text": "a"}\n\n{"txet": "b"}\n{"text": null}\n{"text": "c"}'
    with pytest.warns(TokenproofWarning, match=r"\(line 3\) has nothing under 'text', like 1 more"):
        examples = read_examples(saved(tmp_path, "a.jsonl", lines), DataSettings())
    assert [(row.row, row.text) for row in examples.rows] == [(0, "a"), (3, "c")]
    assert "2 left out with no text" in examples.description
    with pytest.warns(TokenproofWarning, match="Row 2 of the data frame has nothing"):
        assert texts_of(pd.DataFrame({"text": ["a", None]})) == [("a", None)]


def test_a_line_that_ends_before_its_text_is_left_out(tmp_path):
    with pytest.warns(TokenproofWarning, match=r"\(line 3\) has nothing under 'text'"):
        assert texts_of(saved(tmp_path, "a.csv", "id,text\n1,a\nTotal: 1")) == [("a", None)]


def test_an_accent_typed_in_two_ways_names_one_class_and_one_column():
    rows = [{"text": "a", "cate\u0301gorie": label} for label in ("d\xe9\xe7u", "de\u0301c\u0327u")]
    examples = read_examples(rows, DataSettings(label_column="cat\xe9gorie"), LABELLED)
    assert distinct_classes(examples) == ["d\xe9\xe7u"]


def texts_of(source, **options):
    return [(row.text, row.pair) for row in read_examples(source, DataSettings(**options)).rows]


def test_plain_text_is_a_row_per_line(tmp_path):
    assert texts_of(saved(tmp_path, "a.txt", "a, b\u2028c\r\n\ntext\n")) == [
        ("a, b\u2028c", None),
        ("text", None),
    ]
    assert texts_of(["cut \ud83d"]) == [("cut \ufffd", None)]


def test_columns_are_found_by_their_usual_names_or_as_told(tmp_path):
    assert texts_of([{"id": 1, "Premise": "a", "hypothesis": "b"}]) == [("a", "b")]
    assert texts_of([{"text": "a", "body": "b"}]) == [("a", None)]
    assert texts_of([{"x": "a", "y": "b"}], text_column="Y", pair_column="x") == [("b", "a")]
    bare = saved(tmp_path, "a.csv", '1,"a, b",c\n0,d,e\n')
    assert read(bare, header=False, text_column="2", label_column="1") == (["a, b", "d"], [1, 0])


def test_a_limit_is_a_seeded_sample_in_file_order():
    examples = read_examples([str(i) for i in range(100)], DataSettings())
    first, again, other = ([row.row for row in examples.sample(10, seed)] for seed in (0, 0, 1))
    assert sorted(set(first)) == first == again != other
    assert len(first) == 10
    assert examples.sample(101, 0) == examples.rows


@pytest.mark.parametrize(
    "text",
    [
        "é \x96\x97\x96",
        "é" + "\u200b" * 9,
        "Ã© ½",
        '<meta charset="windows-1252">é',
        "GIF89a é",
        "C+AGE-b +ZeVnLIqe- x",
    ],
)
def test_valid_utf8_is_utf8_however_odd(tmp_path, text):
    assert texts_of(saved(tmp_path, "a.txt", text)) == [(text, None)]


def test_an_empty_text_in_a_table_of_one_column_keeps_its_row(tmp_path):
    content = pd.DataFrame({"text": ["good", "", "bad"]}).to_csv(index=False)
    with pytest.warns(TokenproofWarning):
        assert [text for text, _ in texts_of(saved(tmp_path, "a.csv", content + "\n"))] == ["good", "", "bad"]


def test_a_tsv_with_no_header_is_not_split_at_its_commas(tmp_path):
    file = saved(tmp_path, "a.tsv", "Well, good\t1\nSadly, bad\t0\n")
    assert read(file, header=False, text_column="1", label_column="2") == (
        ["Well, good", "Sadly, bad"],
        [1, 0],
    )


def test_an_encoding_can_be_named(tmp_path):
    assert texts_of(saved(tmp_path, "a.txt", "\ufeffé"), encoding="utf-8-sig") == [("é", None)]
    with pytest.raises(InputError, match="unknown encoding"):
        texts_of(tmp_path / "a.txt", encoding="klingon")
    assert texts_of(saved(tmp_path, "a.txt", "привет".encode("cp1251")), encoding="cp1251") == [
        ("привет", None)
    ]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "", "no rows"),
        ("a.csv", "text,label\n", "no rows"),
        ("a.csv", "3,Title,Story\n4,Other,Story\n", "--no-header"),
        (
            "a.csv",
            "review,comment,label\na,b,1\n",
            "'review', 'comment' could be the text. Pass --text-column",
        ),
        ("a.csv", "text,Text,label\na,b,1\n", "2 columns called"),
        ("a.csv", "ticket,kind\nslow,bug\nnice,comment\nbad,bug\n", "'ticket', 'kind'"),
        ("a.csv", "text,stars\na,1\n", "--label-column"),
        ("a.csv", "text,label\ngood,1\nslow, dull,0\n", "Line 3 .* has 3 cells"),
        ("a.csv", 'text,label\n"open,1\nnext,0\n', "line 2 .* quotation mark"),
        ("a.csv", 'Title\n\ntext,label\n"a\nb",1\nc,3\n', r"Row 2 .*\(line 6\) has the label '3'"),
        ("a.jsonl", '\n{"text": "a", "label": 1}\n\n{"text": "b", "label": 3}', r"Row 2 .*\(line 4\)"),
        ("a.csv", "text,label\na,1\nb,2\n", "Row 2 .* '2', but the model's labels are 'no', 'yes'"),
        ("a.jsonl", '{"text": "a"}\n{"text": ', "Line 2 .* not JSON"),
        ("a.jsonl", '{"text": ["a"], "label": 1}', "a list where a text"),
        ("a.json", "[" * 100_000, "nested too deeply"),
        ("a.json", "[1, 2]", "Row 1 "),
        ("a.csv", "text,label\n" + "a" * (MOST_CHARACTERS + 1) + ",1", "more than 1,000,000 characters"),
        ("a.csv.gz", gzip.compress(delimited().encode())[:-12], "Cannot read"),
        ("a.csv", "text,label\né é é".encode()[:-1], "--encoding"),
        ("a.jsonl", '{"text": null, "label": 1}', "No row .* has a text"),
        ("a.parquet", "text", "not a Parquet file"),
        ("a.xlsx", "text", "cannot be read as an xlsx workbook"),
        ("a.docx", "text", "Cannot tell the format"),
    ],
    ids=lambda value: value if len(value) < 30 and isinstance(value, str) else "",
)
def test_a_faulty_file_is_refused_with_its_cause(tmp_path, name, content, message):
    with pytest.raises(InputError, match=message):
        read(saved(tmp_path, name, content))


@pytest.mark.parametrize(
    ("name", "for_training", "asked"),
    [
        ("sst2:train", False, ("stanfordnlp/sst2", None, "train")),
        ("sst2", False, ("stanfordnlp/sst2", None, "validation")),
        ("stanfordnlp/sst2", False, ("stanfordnlp/sst2", None, "validation")),
        ("imdb:test[:500]", False, ("stanfordnlp/imdb", None, "test[:500]")),
        ("a/b:en:train[10%:20%]+test", False, ("a/b", "en", "train[10%:20%]+test")),
        ("imdb", True, ("stanfordnlp/imdb", None, "train")),
        ("nyu-mll/glue:rte:validation", True, ("nyu-mll/glue", "rte", "validation")),
    ],
)
def test_hub_names(monkeypatch, name, for_training, asked):
    hub = {asked: datasets.Dataset.from_list(RECORDS)}
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    monkeypatch.setattr(datasets, "load_dataset", lambda hub_id, config, split: hub[hub_id, config, split])
    assert [row.text for row in read_examples(name, DataSettings(), for_training=for_training).rows] == TEXTS
    with pytest.raises(InputError, match="not a file, and the hub gave no such data set"):
        read_examples("nobody/nothing", DataSettings())


def test_a_workbook_with_an_attribute_that_openpyxl_does_not_know_gets_a_message(run):
    openpyxl.Workbook().save("clean.xlsx")
    with zipfile.ZipFile("clean.xlsx") as clean, zipfile.ZipFile("a.xlsx", "w") as odd:
        for member in clean.namelist():
            odd.writestr(member, clean.read(member).replace(b"<workbookView ", b'<workbookView novel="1" '))
    refused = run("explain ref/model a.xlsx")
    assert (refused.exit_code, refused.stderr.count("\n")) == (2, 1)
    assert "'novel'" in refused.stderr


def test_a_lack_of_memory_is_not_blamed_on_the_file(tmp_path, monkeypatch):
    def exhausted(*_):
        raise pyarrow.ArrowMemoryError("malloc failed")

    (tmp_path / "a.parquet").touch()
    monkeypatch.setattr("pyarrow.parquet.ParquetFile", exhausted)
    with pytest.raises(InputError, match="does not fit in this machine's memory"):
        read_examples(tmp_path / "a.parquet", DataSettings())
