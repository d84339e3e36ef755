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
from ccd.formats.image_tables import read_image_rows, read_image_table
from ccd.formats.mark_files import read_mark_rows
from ccd.formats.matrices import read_features, read_scores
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


@pytest.mark.parametrize("concept", ["nodule ≥5 mm", "肺炎", "ÃÂ©", "±±±", "пневмония", "µ", "charset=cp1252 é", "🫁"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_unicode_is_never_read_as_a_code_page(concept, encoding):
    assert lists(f"id,labels\nb,{concept}\n".encode(encoding)) == {"b": [concept]}


@given(st.text(st.characters(min_codepoint=0xA1, exclude_categories=["Z", "C"]), min_size=1, max_size=12))
def test_any_valid_utf8_is_read_as_written(text):
    assert parse_table(Path("a.csv"), f"b,{text}".encode()).rows[0].cells == ["b", text]


def columns(content):
    found = read_image_table(parse_table(Path("labels.csv"), content.encode()), CLEAN.__contains__)
    return [(row.concepts, row.unsure, row.scope) for row in found.rows], found.unread_columns


@pytest.mark.parametrize(
    ("yes", "no", "unsure"),
    [("1.00", "0.00", "-1.00"), ("1.0e+00", "0.0e+00", "-1.0e+00"), ("1,0", "0,0", "-1,0"), ("TRUE", "no", "'-1")],
)
def test_a_concept_column_is_read_in_any_notation(yes, no, unsure):
    rows, unread = columns(f"id;cyst\na;{yes}\nb;{no}\nc;{unsure}\nd;{unsure}\ne;{unsure}\nf;nan\n")
    assert rows == [(["cyst"], [], ("cyst",)), ([], [], ("cyst",)), *[([], ["cyst"], ("cyst",))] * 3, ([], [], ())]
    assert unread == []


@pytest.mark.parametrize(
    ("content", "scope"),
    [
        ("id,cyst,mass\na,x,\nb,,x\n", ("cyst", "mass")),
        ("Path,cyst,mass\na,1.0,\nb,,0.0\n", ("cyst",)),
        ("Path,cyst,mass\na,1.0,\nb,,1.0\nc,0.0,\n", ("cyst", "mass")),
        ("ID,cyst,mass\na,1.0,\nb,0.0,\nc,,1.0\n", ("cyst",)),
        ("id,cyst,mass\na,1,\nb,0,0\n", ("cyst",)),
        ("ID,cyst,mass\na,1,\nb,,0\n", ("cyst",)),
    ],
)
def test_a_blank_is_absent_unless_the_table_writes_absences_out(content, scope):
    assert columns(content)[0][0] == (["cyst"], [], scope)


@pytest.mark.parametrize(
    ("content", "unread"),
    [
        ("ID,site,age,female\na,north,61,1\nb,south,40,0\n", ["site", "age"]),
        ("ID,labels,cyst,notes\na,mass,1,\n", ["cyst", "notes"]),
        ("ID,grade,,cyst\na,3,x,1\nb,2,y,0\n", ["grade", "column 3"]),
        ("ID,annotator,cyst\na,1,1\nb,1,0\n", ["annotator"]),
        ("ID,age\na,61\nb,40\n", ["age"]),
        ("ID,lesion_id,patient,split,sex\na,l1,p1,test,F\n", ["sex"]),
    ],
)
def test_every_column_that_is_not_read_is_named(content, unread):
    assert columns(content)[1] == unread


def test_one_patient_has_one_key_however_a_spreadsheet_writes_it():
    table = parse_table(Path("a.csv"), b"id,patient\na,007\nb,7.0\nc,0\nd,unknown\ne,nan\nf,P1\ng,p1\n")
    assert [row.patient for row in read_image_rows(table)] == ["7", "7", "0", None, None, "p1", "p1"]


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
        ("id,cyst,mass\na,1,0\nb,0,1\nc,2,1\n", 'line 4: "2" under cyst'),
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


@pytest.mark.parametrize(("heading", "suffix"), [("img_file", ".png"), ("image", "")])
def test_a_row_number_is_not_the_id_of_scores_features_or_marks(tmp_path, heading, suffix):
    path, ids = tmp_path / "table.csv", [f"2{suffix}", f"1{suffix}"]
    path.write_text(f"id,{heading},cyst\n1,{ids[0]},0.9\n2,{ids[1]},0.1\n")
    for matrix in read_features(path), read_scores(path):
        assert (matrix.ids, matrix.concepts) == (ids, ["cyst"])
    path.write_text(f"id,{heading},concept,x,y\n1,{ids[0]},cyst,4,4\n2,{ids[1]},cyst,5,5\n")
    assert [row.image for row in read_mark_rows(path)] == ids


def test_a_zip_that_claims_an_unknown_version_is_called_damaged(tmp_path):
    np.savez(path := tmp_path / "f.npz", ids=["a"], features=[[1.0]])
    content = bytearray(path.read_bytes())
    content[content.index(b"PK\1\2") + 6] = 121
    path.write_bytes(content)
    with pytest.raises(UserError, match="ids and features"):
        read_features(path)
