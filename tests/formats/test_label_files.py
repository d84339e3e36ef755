import csv
import io
from pathlib import Path

import numpy as np
import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ccd.base.errors import UserError
from ccd.domain.concepts import clean_code
from ccd.formats.concept_lists import join_concepts
from ccd.formats.image_tables import read_image_rows
from ccd.formats.matrices import read_features
from ccd.formats.tables import as_text_cell, parse_table, read_table
from tests.support import SHARED, needs_shared

CLEAN = {"007": ["C1", "C2"], "NA": [], "b": ["C2"]}


def lists(content):
    table = parse_table(Path("labels.csv"), content.encode() if isinstance(content, str) else content)
    return {row.image: row.concepts for row in read_image_rows(table, CLEAN.__contains__)}


@pytest.mark.parametrize(
    "content",
    [
        "ID,CUIs\n007,C1;C2\nNA,\nb,C2\n",
        "007\tC1,C2\nNA\t\nb\tC2\n",
        "007\t\tC1\tC2\nNA\t\t\nb\t\tC2\n",
        "007,C1,C2\nNA\nb,C2",
        "007|C1;C2\rNA|\rb|C2\r",
        'sep=;\r\nID;CUIs\r\n007;"C1;C2"\r\nNA;\r\n;\r\nb;C2\r\n',
        "ID;CUIs\n007;C1;C2\nNA;\nb;C2;\n",
        "Labels of January,\n\n id , cuis \n 007 , c1; C2 \nNA,\nb,C2\n",
        "```csv\nID,CUIs\n007\0,C1;C2\nNA,\nb,C2\n```\n",
        "picture,what\n007,C1;C2\nNA,\nb,C2\n",
        ",ID,CUIs\n0,007,\"['C1', 'C2']\"\n1,NA,[]\n2,b,['C2']\n",
        "CUIs,notes,ID\nC1;C2,fine,007\nnan,,NA\nC2,,b\n",
        "image,age,C1,C2\n007,61,1,1\nNA,40,0,0\nb,35,0,1\n",
        "ID\tCUIs\n007\tC1;C2\nNA\t\nb\tC2\n".encode("utf-16"),
        "ID,CUIs\n007,C1;C2\nNA,\nb,C2\n".encode("utf-8-sig"),
    ],
)
def test_files_as_people_save_them_give_the_clean_result(content):
    assert lists(content) == CLEAN


def test_a_workbook_is_read(tmp_path):
    book = openpyxl.Workbook()
    for row in [("ID", "CUIs"), ("007", "C1;C2"), ("NA", None), ("b", "C2")]:
        book.active.append(row)
    book.save(tmp_path / "labels.xlsx")
    assert {row.image: row.concepts for row in read_image_rows(read_table(tmp_path / "labels.xlsx"))} == CLEAN


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "utf-16"])
def test_accents_survive(encoding):
    assert lists("id,labels\nb,Ménière;Ödem\n".encode(encoding)) == {"b": ["Ménière", "Ödem"]}


def test_commas_separate_only_where_the_file_shows_that_they_do():
    assert lists('id,labels\na,"cyst, mass"\nb,cyst\nc,mass\n')["a"] == ["cyst", "mass"]
    assert lists('id,labels\na,"Ovale, Patent"\nb,cyst;mass\n')["a"] == ["Ovale, Patent"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('id,labels\nb,cyst\na,"Ovale, Patent"\n', "line 3: .* one concept or several"),
        ('id,labels\na,"cyst\nb,mass\nc,mass\n', "line 2: .* quotation mark"),
        ("id,labels\na,cyst\n,mass\n", "line 3: the image id is missing"),
        ("id,labels,split\na,cyst,holdout\n", 'line 2: "holdout" is not a split'),
        ("id,cyst,mass\na,1,0\nb,0,1\nc,-1,1\n", 'line 4: "-1" under cyst'),
    ],
)
def test_an_ambiguous_file_names_the_line_and_the_cause(content, message):
    with pytest.raises(UserError, match=message):
        lists(content)


concepts = st.text(st.sampled_from("abé -=+,;|\"[]'1"), min_size=1, max_size=6).map(clean_code).filter(bool)


@given(st.lists(st.lists(concepts, max_size=3, unique=True), min_size=1, max_size=4).filter(any))
def test_any_concepts_that_we_write_are_read_back(written):
    text = io.StringIO()
    rows = [(f"x{at}", as_text_cell(join_concepts(codes))) for at, codes in enumerate(written)]
    csv.writer(text).writerows([("ID", "Concepts"), *rows])
    assert list(lists(text.getvalue()).values()) == written


@given(st.one_of(st.binary(max_size=60), st.text(st.sampled_from('ID,;|\t"\n\r C1b[]\0'), max_size=40)))
def test_rubbish_gives_rows_or_a_message(content):
    try:
        assert all(lists(content))
    except UserError as error:
        assert "labels.csv" in str(error)


@needs_shared
@pytest.mark.parametrize(
    ("pattern", "count", "first"),
    [
        ("rocov2/valid_concepts.csv", 9904, "C1306645"),
        ("roco-v1/cuis.txt", 1000, "C4300092"),
        ("imageclef-2018/*.csv", 200, "C0722300"),
        ("imageclef-2023/*.csv", 1000, "C1306645"),
    ],
)
def test_real_label_files(pattern, count, first):
    rows = read_image_rows(read_table(next((SHARED / "labels").glob(pattern))))
    assert (len(rows), rows[0].concepts[0]) == (count, first)


def test_a_zip_that_claims_an_unknown_version_is_called_damaged(tmp_path):
    np.savez(path := tmp_path / "f.npz", ids=["a"], features=[[1.0]])
    content = bytearray(path.read_bytes())
    content[content.index(b"PK\1\2") + 6] = 121
    path.write_bytes(content)
    with pytest.raises(UserError, match="ids and features"):
        read_features(path)
