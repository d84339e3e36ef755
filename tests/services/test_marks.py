import json
import shutil
import subprocess

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydicom import dcmread

from ccd.base.errors import UserError
from ccd.base.progress import Progress
from ccd.domain.labels import State
from ccd.domain.marks import Mark
from ccd.domain.review import Decision, Edit
from ccd.formats.mark_files import read_mark_rows
from ccd.services.review.history import History
from ccd.services.review.marks import import_marks
from ccd.storage.project import Project
from tests.dicom_files import write_ct
from tests.support import make_project, sheet_of

IMAGES, LABELS = ["0.png", "1.png", "2.png"], {"labels.csv": "id,labels\n0,cyst\n1,mass\n"}
POINT, BOX = Mark(4, 5, 0, 0, 32, 24), Mark(8, 6, 10, 12, 32, 24)


@pytest.fixture
def small(tmp_path):
    with make_project(tmp_path, IMAGES, LABELS) as project:
        yield project


def imported(project, text):
    (project.folder.parent / "marks.csv").write_text(text)
    return import_marks(project, project.folder.parent / "marks.csv", Progress())


@given(st.tuples(*[st.floats(-0.5, 1.5)] * 4))
def test_a_box_dragged_in_any_direction_lies_in_its_image(box):
    left, top, right, bottom = Mark.from_shares(box, (640, 480)).shares
    expected = np.sort(np.clip(box, 0, 1).reshape(2, 2), axis=0).ravel()
    assert (left, top, right, bottom) == pytest.approx(expected, abs=1e-3)


def test_a_mark_decides_its_concept_and_goes_with_undo_and_stays_through_confirming(small):
    history = History(small)
    history.apply(sheet_of(small, 2, "me").set_marks(0, (POINT,)), "me")
    history.apply(sheet_of(small, 2, "me").set_marks(0, (POINT, BOX)), "me")
    history.apply(sheet_of(small, 2, "other").confirm(), "other")
    assert (small.truth().present[2, 0], small.decisions.marks()) == (True, {(2, 0): (POINT, BOX)})
    history.apply(sheet_of(small, 2, "me").decide(0, State.ABSENT), "me")
    found = [small.decisions.marks()]
    while history.can_undo:
        history.undo()
        found.append(small.decisions.marks().get((2, 0)))
    assert found == [{}, (POINT, BOX), (POINT, BOX), (POINT,), None]


def test_both_readers_marks_survive_a_merge_and_a_merge_of_concepts(ccd, small, tmp_path):
    with Project(shutil.copytree(small.folder, tmp_path / "copy")) as copy:
        copy.decisions.record(Edit(2, (Decision(0, State.PRESENT, marks=(BOX,)),)), "second")
    small.decisions.record(Edit(2, (Decision(0, State.PRESENT, marks=(POINT,)),)), "first")
    third = Mark(1, 1, 0, 0, 32, 24)
    small.decisions.record(Edit(2, (Decision(1, State.PRESENT, marks=(third,)),)), "first")
    ccd("export", tmp_path / "copy", tmp_path / "d.json", "--format", "decisions")
    ccd("merge", small.folder, tmp_path / "d.json")
    small.merge_concepts(1, 0)
    assert {key: set(marks) for key, marks in small.decisions.marks().items()} == {(2, 0): {POINT, BOX, third}}


@pytest.mark.parametrize(
    "text",
    [
        "ID,Concept,x,y,width,height\n2,cyst,4,5,,\n2,Cyst,8,6,10,12\n1,cyst,,,,\ngone,cyst,1,2,3,4\n",
        "Boxes\nimage;label;X (px);Y (px);W;H\n2.png;cyst;4,0;5,0;0;0\n2.png;cyst;8;6;10;12\ngone;cyst;1;2;3;4\n",
        "filename,width,height,class,xmin,ymin,xmax,ymax\n2,32,24,cyst,4,5,4,5\n2,32,24,cyst,8,6,18,18\ngone,9,9,a,1,2,3,4",
    ],
)
def test_importing_marks_twice_adds_them_once(small, text):
    first, second = imported(small, text), imported(small, text)
    assert (first.marks, first.added, first.unmatched, second.marks, second.added) == (2, 2, 1, 2, 0)
    assert small.decisions.marks() == {(2, 0): (POINT, BOX)}


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("2,cyst,300,5,,", "outside its image of 32 × 24"),
        ("2,cyst,0.2,0.5,0.1,0.1", "shares"),
        ("2,cyst,4,5,6,", "both its width"),
        ("2,cyst,4,5,-3,2", "negative"),
        ("2,cyst,left,5,,", "not a number"),
        ("2,cyst,4,5,5,5,3,2", "decimal point"),
    ],
)
def test_a_doubtful_mark_is_refused_with_its_cause(small, row, cause):
    with pytest.raises(UserError, match=cause):
        imported(small, f"ID,Concept,x,y,width,height\n{row}\n")
    assert not small.statuses().any()


def test_an_imported_mark_disputes_a_readers_decision(small):
    small.decisions.record(Edit(2, (Decision(0, State.ABSENT),)), "me")
    assert imported(small, "ID,Concept,x,y\n2,cyst,4,5\n").disputed_images == 1
    assert small.decisions.annotations(2).disputes == {0: "me absent, imported marks present"}


def test_exports_carry_marks_and_reports_place_them_in_the_files_own_pixels(ccd, tmp_path):
    write_ct(tmp_path / "source" / "a.dcm", PixelSpacing=[2, 1], PatientName="Onename")
    write_ct(tmp_path / "source" / "b.dcm", 1, frames=3, SOPClassUID="1.2.840.10008.5.1.4.1.1.2.1")
    ccd("new", tmp_path / "project", tmp_path / "source")
    with Project(tmp_path / "project") as project:
        imported(project, "ID,Concept,x,y,width,height,position\na,cyst,10,20,4,8,\nb,cyst,5,6,,,2\n")
        aliases = project.aliases()
    ccd("export", project.folder, tmp_path / "sr", "--format", "dicom-sr")
    found = []
    for path in (tmp_path / "sr" / f"{alias}.dcm" for alias in aliases):
        values = {each.keyword: each.value for each in dcmread(path).iterall()}
        found.append((values["GraphicType"], values["GraphicData"], values.get("ReferencedFrameNumber")))
        if shutil.which("dsrdump"):
            assert b"Image Region" in subprocess.run(["dsrdump", path], capture_output=True, check=True).stdout
    assert found == [("POLYLINE", [10, 10, 14, 10, 14, 14, 10, 14, 10, 10], None), ("POINT", [5, 6], 3)]
    ccd("export", project.folder, tmp_path / "reviewed.jsonl")
    first = json.loads((tmp_path / "reviewed.jsonl").read_text().splitlines()[0])
    assert first["concepts"][0]["marks"] == [Mark(10, 20, 4, 8, 40, 64)._asdict() | {"reader": "imported marks"}]


@pytest.mark.parametrize(("x", "y", "expected"), [("1,200", "3", None), ("1.200", "3,5", None), ("1,200", "3,5", 1.2)])
def test_a_separator_of_thousands_is_not_taken_for_a_decimal_one(tmp_path, x, y, expected):
    (path := tmp_path / "marks.csv").write_text(f"ID;Concept;x;y\na;cyst;{x};{y}\n")
    if expected:
        assert read_mark_rows(path)[0].x == expected
    else:
        with pytest.raises(UserError, match="thousands"):
            read_mark_rows(path)


def test_each_mark_keeps_its_reader_when_another_adds_to_them(tmp_path):
    with make_project(tmp_path, ["a.png"], {"labels.csv": "id,labels\na,cyst\n"}) as project:
        for reader, marks in (("first", (POINT,)), ("second", (POINT, BOX))):
            project.decisions.record(sheet_of(project, 0, reader).set_marks(0, marks), reader)
        assert project.decisions.mark_authors() == {(0, POINT): "first", (0, BOX): "second"}
