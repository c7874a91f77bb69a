"""Small files that stand for vast tables are refused, by a process that has no memory to expand them."""

import gzip
import json
import subprocess
import sys
import zipfile

import openpyxl
import pyarrow
import pyarrow.parquet
import pytest

from tokenproof._data.reading import read_examples
from tokenproof._data.settings import DataSettings

READ_UNDER_A_CAP = """
import resource, sys
import openpyxl, pyarrow.parquet
from tokenproof import InputError
from tokenproof._data.reading import read_examples
from tokenproof._data.settings import DataSettings

pyarrow.set_memory_pool(pyarrow.system_memory_pool())  # the others reserve far more than they use
resource.setrlimit(resource.RLIMIT_DATA, (3 * 2**30, 3 * 2**30))
for name in sys.argv[1:]:
    try:
        print(len(read_examples(name, DataSettings()).rows))
    except InputError as error:
        print(error)
"""
BYTES, CELLS = "more than 1,073,741,824 bytes", "more than 50,000,000 cells"
COLUMNS = "more than 100,000 columns"
MEGABYTE = b" " * 2**20


def workbook(path, cells):
    book = openpyxl.Workbook()
    for place, value in cells.items():
        book.active[place] = value
    book.save(path)


def packed_text(path):
    path.write_bytes(gzip.compress(MEGABYTE) * 8000)


def packed_sheet(path):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/worksheets/sheet1.xml", MEGABYTE)
        archive.filelist[0].file_size = 2**31


def wide_sheet(path):
    workbook(path, {"A1": "text", "XFD1": "note"} | {f"A{n}": "a" for n in range(2, 40_000)})


def repeated_text(path):
    column = pyarrow.DictionaryArray.from_arrays([0] * 10**5, ["a" * 10**5])
    pyarrow.parquet.write_table(pyarrow.table({"text": column}), path, store_schema=False)


def repeated_nothing(path):
    pyarrow.parquet.write_table(pyarrow.table({"text": pyarrow.nulls(6 * 10**7)}), path)


def wide_header(path):
    path.write_text("text" + ",x" * 10**4 + "\na" * 10**5)


def ever_new_keys(path):
    path.write_text(json.dumps([{"text": "a", n: 1} for n in range(10**5)]))


BOMBS = {
    "a.txt.gz": (packed_text, BYTES),
    "a.xlsx": (packed_sheet, BYTES),
    "b.xlsx": (wide_sheet, CELLS),
    "a.parquet": (repeated_text, BYTES),
    "b.parquet": (repeated_nothing, CELLS),
    "a.csv": (wide_header, CELLS),
    "b.csv": (lambda path: path.write_text("text" + "," * 20_000_000 + "\na"), COLUMNS),
    "c.csv": (lambda path: path.write_text("text,label\na" + "," * 20_000_000), COLUMNS),
    "b.txt": (lambda path: path.write_text("text\tlabel" + "\t" * 20_000_000 + "\na"), COLUMNS),
    "a.json": (ever_new_keys, CELLS),
    "b.json": (lambda path: path.write_text("[" * 10**7), "nested too deeply"),
    "a.txt": (lambda path: path.write_text("a" * 10**7), "1,000,000"),
}


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the cap")
def test_each_is_refused_within_the_cap(tmp_path):
    for name, (write, _) in BOMBS.items():
        write(tmp_path / name)
    done = subprocess.run(
        [sys.executable, "-c", READ_UNDER_A_CAP, *BOMBS], cwd=tmp_path, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    for (_, cause), message in zip(BOMBS.values(), done.stdout.splitlines(), strict=True):
        assert cause in message


def test_a_formatted_cell_in_the_far_corner_and_a_column_with_no_header_change_nothing(tmp_path):
    workbook(tmp_path / "a.xlsx", {"A1": "text", "A2": "good", "C2": "a note", "A4": "bad"})
    book = openpyxl.load_workbook(tmp_path / "a.xlsx")
    book.active["XFD1048576"].number_format = "0.0"
    book.save(tmp_path / "a.xlsx")
    assert [row.text for row in read_examples(tmp_path / "a.xlsx", DataSettings()).rows] == ["good", "bad"]


def test_texts_in_hand_and_figures_load_no_slow_library():
    program = """
import sys
from tokenproof._data.settings import DataSettings
from tokenproof._data.reading import read_examples
import tokenproof._statistics

read_examples(["a good film"], DataSettings())
slow = "chardet datasets huggingface_hub openpyxl pandas pyarrow scipy.stats torch"
print(*(name for name in slow.split() if name in sys.modules))
"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True).split() == []
