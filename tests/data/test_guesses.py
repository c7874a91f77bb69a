"""A file that could be misread is read rightly, or the user is told how it was read."""

import datetime
import hashlib
import json
import warnings
import zipfile
from pathlib import Path

import datasets
import openpyxl
import pyarrow
import pyarrow.parquet
import pytest

from tokenproof import InputError, TokenproofWarning
from tokenproof._data.phrases import phrases_in
from tokenproof._data.reading import LABELLED, TEXTS, Wanted, read_examples
from tokenproof._data.settings import DataSettings
from tokenproof._data.vectors import read_text
from tokenproof._models.head import MULTI, REGRESSION, SINGLE, Head
from tokenproof._models.settings import ModelSettings

GOOD, BAD = "the staff were very kind", "the soup was cold again"


@pytest.fixture
def file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def saved(name, content):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return name

    return saved


def read(source, wanted=TEXTS, **options):
    """The examples, their texts, and every warning."""
    with warnings.catch_warnings(record=True) as heard:
        warnings.simplefilter("always", TokenproofWarning)
        examples = read_examples(source, DataSettings(**options), wanted)
    return examples, [row.text for row in examples.rows], " ".join(str(one.message) for one in heard)


@pytest.mark.parametrize("header", ["text,source,store", "Review,Where,Shop", "text,source,"])
def test_a_row_of_data_never_takes_the_place_of_a_header_as_wide(file, header):
    rows = [f"{GOOD},web,Aldi", f"{BAD},app,Lidl", "Rude staff,review,Target", "Fine,web,Aldi"]
    _, texts, said = read(file("a.csv", "\n".join([header, *rows])))
    assert (texts, said) == ([GOOD, BAD, "Rude staff", "Fine"], "")


def test_a_title_as_wide_as_the_header_is_left_out_with_a_warning_and_an_option(file):
    name = file("a.csv", f"Exported,Monday\ntext,label\n{GOOD},1\n")
    examples, texts, said = read(name)
    assert texts == [GOOD]
    assert "--header-line" in said
    assert "header on line 2" in examples.description
    assert read(name, header_line=2)[1:] == ([GOOD], "")
    assert read(name, header_line=1, text_column="Exported")[1] == ["text", GOOD]
    with pytest.raises(InputError, match=r"No row .* line 9"):
        read(name, header_line=9)


RUSSIAN = ["Очень хороший фильм", "Ужасное обслуживание и холодная еда", "Больше сюда не приду"]
FRENCH = ["Très bon café et un service agréable", "La soupe était froide", "Déçu par l’œuvre"]
SAID_IN = {
    "cp1251": RUSSIAN,
    "gbk": ["送餐很快，味道很好", "太慢了，等了两个小时", "菜都凉了，很失望"],
    "shift_jis": ["とても美味しかったです", "配達が遅くて残念でした", "店員の対応が悪い"],
    "cp1252": FRENCH,
    "mac_roman": FRENCH,
}


@pytest.mark.parametrize("times", [1, 2000])
@pytest.mark.parametrize("encoding", SAID_IN)
def test_a_file_that_is_not_unicode_is_read_rightly_and_the_guess_is_shown(file, encoding, times):
    texts = SAID_IN[encoding] * times
    examples, found, said = read(file("export.csv", "\r\n".join(["text", *texts]).encode(encoding)))
    assert found == texts
    assert all(part in said for part in ("export.csv", "--encoding", texts[0][:4]))
    assert "(as " in examples.description


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        *((text, "cp1252") for text in ("it doesn´t work", "Acme® rocks", "cost me €15", "3½ stars")),
        ("привет", "cp1251"),
        ("很好吃", "gbk"),
    ],
)
def test_a_very_short_file_is_not_taken_for_a_rare_encoding(file, text, encoding):
    assert read(file("a.csv", f"text\n{text}\n".encode(encoding)))[1] == [text]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"])
def test_unicode_gets_no_warning(file, encoding):
    for texts in (RUSSIAN, [GOOD]):
        assert read(file("a.csv", "\n".join(["text", *texts]).encode(encoding)))[1:] == (texts, "")


def test_a_named_encoding_gets_no_warning(file):
    assert read(file("a.csv", "text\n很好吃\n".encode("gbk")), encoding="gbk")[1:] == (["很好吃"], "")


def test_utf8_that_is_ascii_for_its_first_megabytes(file):
    _, texts, said = read(file("a.txt", f"{GOOD * 100}\n" * 1000 + RUSSIAN[0]))
    assert (texts[-1], said) == (RUSSIAN[0], "")


def test_the_other_files_of_a_user_are_decoded_alike(file):
    text = "\n".join(RUSSIAN)
    with pytest.warns(TokenproofWarning, match="Windows-1251.*save it as UTF-8"):
        assert read_text(Path(file("terms.txt", text.encode("cp1251")))) == text


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
@pytest.mark.parametrize("gap", ["\t", ",", ";"])
def test_a_table_that_was_saved_as_txt(file, gap, encoding):
    content = f'id|text|label\r\n1|"two\nlines"|0\r\n2|{BAD}|1\r\n'.replace("|", gap).encode(encoding)
    examples, texts, _ = read(file("a.txt", content), LABELLED)
    assert (texts, [row.label for row in examples.rows]) == (["two\nlines", BAD], ["0", "1"])


def test_lines_that_all_hold_a_tab_are_ambiguous(file):
    name = file("a.txt", f"{GOOD}\t1\n{BAD}\t0\n")
    with pytest.raises(InputError, match=r"Every line of a.txt holds a tab"):
        read(name)
    assert read(name, header=False, text_column="1")[1] == [GOOD, BAD]
    assert read(name, text_column="text")[1] == [f"{GOOD}\t1", f"{BAD}\t0"]
    assert read(file("a.txt", "Review, then ship\nand\tthis\n"))[1] == ["Review, then ship", "and\tthis"]


@pytest.mark.parametrize(
    ("content", "column"),
    [
        (f"Document,Description,Label\n1000,{GOOD},1\n1001,{BAD},0", "Description"),
        (f"Name,Comments,Date\nAnn Lee,{GOOD},3 May 2026\nBo Chan,{BAD},4 May 2026", "Comments"),
        (f"id,review_text\n1,{GOOD}\n2,{BAD}", "review_text"),
        (f"Feedback\n{GOOD}\n{BAD}", "Feedback"),
    ],
)
def test_the_one_column_of_prose_is_found_and_named(file, content, column):
    _, texts, said = read(file("a.csv", content))
    assert texts == [GOOD, BAD]
    assert f"a.csv are taken from {column!r}" in said


def test_prose_needs_no_spaces(file):
    assert read(file("a.csv", "编号,评论\n1,送餐很快味道好\n2,太慢了等了很久"))[1][0] == "送餐很快味道好"


@pytest.mark.parametrize(
    "content",
    [f"Pros,Cons\n{GOOD},{BAD}", f"{GOOD}\n{BAD}", f"Nice place,1\n{BAD},0", f"Nice place,up\n{BAD},up"],
)
def test_two_columns_of_prose_or_a_header_that_may_be_data_are_not_guessed_at(file, content):
    with pytest.raises(InputError, match=r"--text-column.*--no-header"):
        read(file("a.csv", content))


def test_a_usual_name_on_a_column_of_file_names_is_kept_with_a_warning(file):
    _, texts, said = read(file("a.csv", f"Document,Description\na.pdf,{GOOD}"))
    assert texts == ["a.pdf"]
    assert "prose stands in 'Description'" in said


def test_pairs_are_announced(file):
    for name in (
        file("a.csv", f"text,pair\n{GOOD},EUR/USD"),
        file("a.json", json.dumps([[GOOD, "positive"]])),
    ):
        examples, _, said = read(name)
        assert "paired texts from 'pair'" in examples.description
        assert "read as pairs" in said
        assert read(name, text_column="text")[0].rows[0].pair is None
    assert read([(GOOD, BAD)])[2] == ""


def workbook(file, rows, **other_sheets):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    for title, state in other_sheets.items():
        sheet = book.create_sheet(title)
        sheet.append(["text"])
        sheet.append([title])
        sheet.sheet_state = state
    book.save(file("a.xlsx", b""))
    return "a.xlsx"


def test_a_workbooks_escapes_errors_and_formulas(file):
    name = workbook(file, [["text"], ["one_x000D_\ntwo"], ["#NAME?"], ["=A2"], ["=UPPER(A6)"], ["last"]])
    with zipfile.ZipFile(name) as archive:
        members = {member: archive.read(member) for member in archive.namelist()}
    sheet = members["xl/worksheets/sheet1.xml"].decode()
    start = sheet.index('<c r="A5"')
    stored = '<c r="A5" t="str"><f>UPPER(A6)</f><v>LAST</v>'
    members["xl/worksheets/sheet1.xml"] = sheet[:start] + stored + sheet[sheet.index("</c>", start) :]
    with zipfile.ZipFile(name, "w") as archive:
        for member, content in members.items():
            archive.writestr(member, content)
    _, texts, said = read(name)
    assert texts == ["one\r\ntwo", "LAST", "last"]
    assert "(line 3) has the error #NAME? under 'text', like 1 more" in said


def test_sheets(file):
    assert read(workbook(file, [["text"], [GOOD]], Lookup="hidden"))[1] == [GOOD]
    name = workbook(file, [["text"], [GOOD]], Notes="visible")
    with pytest.raises(InputError, match=r"'Sheet', 'Notes'. Pass --sheet"):
        read(name)
    examples, texts, _ = read(name, sheet="notes")
    assert texts == ["Notes"]
    assert "(sheet 'Notes')" in examples.description
    with pytest.raises(InputError, match=r"no sheet 'Data'"):
        read(name, sheet="Data")


def labelled_rows(labels, head):
    source = [{"text": "a", "label": label} for label in labels] if isinstance(labels, list) else labels
    found = head.read_labels(read_examples(source, DataSettings(), LABELLED))
    return [row.row for row in found.examples.rows], found.values.flatten().tolist()


@pytest.mark.parametrize("mark", [None, "", " ", float("nan"), -1, "-1"])
@pytest.mark.parametrize(
    "head", [Head.with_labels(("no", "yes"), SINGLE), Head.with_labels(("toxic",), MULTI)]
)
def test_rows_with_no_label_are_counted_and_left_out(mark, head):
    with pytest.warns(TokenproofWarning, match=r"Row 2 .* like 1 more. Each is left out"):
        assert labelled_rows([1, mark, 0, mark], head) == ([0, 2], [1, 0])


def test_minus_one_is_a_label_where_it_can_be():
    assert labelled_rows([-1, 1], Head.with_labels(("-1", "1"), SINGLE)) == ([0, 1], [0, 1])
    assert labelled_rows([-1, 0, 2], Head.with_labels(("value",), REGRESSION))[1] == [-1, 0, 2]
    for labels, classes in (([-1, 1], ("no", "yes")), ([-1, 0, 1], ("bad", "fair", "good"))):
        with pytest.raises(InputError, match=r"the label '-1'"):
            labelled_rows(labels, Head.with_labels(classes, SINGLE))


def test_a_mapped_stream_keeps_its_class_names_and_its_unlabelled_rows_are_left_out():
    features = datasets.Features(
        text=datasets.Value("string"), label=datasets.ClassLabel(names=["yes", "no"])
    )
    stream = datasets.Dataset.from_dict(
        {"text": ["a", "b"], "label": [-1, 0]}, features
    ).to_iterable_dataset()
    assert read(stream.map(lambda row: {"text": row["text"].upper()}))[1] == ["A", "B"]
    with pytest.warns(TokenproofWarning, match=r"no label"):
        assert labelled_rows(stream, Head.with_labels(("no", "yes"), SINGLE)) == ([1], [1])


@pytest.mark.parametrize("column", ["text", "Remarks"])
def test_an_unused_column_is_not_read(file, column):
    past_every_calendar = pyarrow.array([2**62], pyarrow.timestamp("us"))
    table = pyarrow.table({"seen": past_every_calendar, column: [GOOD], "day": [datetime.date.max]})
    pyarrow.parquet.write_table(table, file("a.parquet", b""))
    assert read("a.parquet")[1] == read(datasets.Dataset(table))[1] == [GOOD]
    with pytest.raises(InputError, match=r"column 'seen' of a.parquet cannot be read"):
        read("a.parquet", Wanted(id_column="seen"))


def test_one_line_says_how_a_file_was_read(file):
    content = f"Survey\n\nkey,text,label\n7,{GOOD},1\n8,{BAD},\n".encode()
    examples, _, _ = read(file("a.csv", content), Wanted(labels=True, id_column="key"), encoding="latin-1")
    assert examples.description == (
        "Read 2 rows of a.csv (as latin-1; header on line 3, with what is above it left out): "
        "texts from 'text', labels from 'label', IDs from 'key'; 1 with no label."
    )
    assert examples.sha256 == hashlib.sha256(content).hexdigest()


@pytest.mark.parametrize(
    ("items", "phrases"),
    [
        (["1,000"], ["1,000"]),
        (["Well, actually", "good,bad"], ["Well, actually", "good", "bad"]),
        (["1,00"], ["1", "00"]),
    ],
)
def test_an_item_stays_whole_if_the_texts_hold_it(items, phrases):
    examples, _, _ = read(["well, actually it cost 1,000", "good, bad"])
    assert phrases_in(examples.rows, items) == phrases


def test_a_class_may_have_a_comma_in_its_name():
    assert ModelSettings(classes=["Sci, Tech", "1,000 up", "a,b"]).classes == [
        "Sci, Tech",
        "1,000 up",
        "a",
        "b",
    ]
    assert ModelSettings(classes="a, b").classes == ["a", "b"]
