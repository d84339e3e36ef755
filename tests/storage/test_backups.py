"""A restore gives back the result of the last command, and the state before that can still be had."""

import shutil

import pytest

from ccd.domain.labels import State
from ccd.domain.review import Decision, Edit
from ccd.storage.backups import backups_of
from ccd.storage.project import Project
from tests.support import make_project, write_files

IMAGES = [f"x{at}.png" for at in range(4)]


@pytest.fixture
def folder(tmp_path):
    make_project(tmp_path, IMAGES, {"labels.csv": "id,labels\nx0,cyst\nx1,mass\nx2,cyst\nx3,mass"}).close()
    return tmp_path / "project"


def contents(folder):
    with Project(folder) as project:
        return [line for line in project.database.iterdump() if "'revision'" not in line]


def import_labels(folder):
    (table := folder.parent / "more.csv").write_text("id,patient,split,tumour\nx0,A,test,1\nx1,B,train,0")
    return "import-labels", folder, table


def rescan(folder):
    write_files(folder.parent / "source", [*IMAGES, "y.png"], {})
    return "rescan", folder


def import_marks(folder):
    (table := folder.parent / "marks.csv").write_text("ID,Concept,x,y\nx0,mass,3,3")
    return "import-marks", folder, table


def merge(folder):
    with Project(shutil.copytree(folder, folder.parent / "copy")) as copy:
        copy.decisions.record(Edit(0, (Decision(1, State.PRESENT),), True), "other")
    return "merge", folder, copy.folder


def concepts(*options):
    return lambda folder: ("concepts", folder, *options)


@pytest.mark.parametrize(
    "command",
    [
        *(import_labels, rescan, import_marks, merge),
        *(concepts("--add", "tumour"), concepts("--rename", "cyst", "Sac"), concepts("--merge", "cyst", "mass")),
    ],
)
def test_a_change_outlasts_damage_and_can_still_be_gone_back_on(ccd, folder, command):
    def damage_and_restore():
        (folder / "project.sqlite").write_bytes(b"junk" * 500)
        ccd("restore", folder)
        return contents(folder)

    before = contents(folder)
    ccd(*command(folder))
    after = contents(folder)
    assert damage_and_restore() == after != before
    ccd("restore", folder, "--backup", backups_of(folder)[1])
    assert contents(folder) == before == damage_and_restore()
