"""Each release must open these whole. They are never made again: a new format adds a file of its own."""

import sqlite3
import zipfile
from contextlib import closing
from pathlib import Path

import pytest

from ccd.domain.concepts import Concept
from ccd.domain.labels import State
from ccd.domain.pseudonyms import hashed_key
from ccd.domain.thresholds import Rule, Thresholds
from ccd.storage.project import Project
from tests.dicom_files import PRIVATE

STORED = Path(__file__).parents[1] / "stored"


def test_format_1(ccd, tmp_path):
    with Project(unpacked(tmp_path)) as project:
        assert project.images.splits.tolist() == ["test"] * 2 + ["train"] * 6 + ["valid"] * 2
        assert (project.images.problems, project.exported_ids(False)[1]) == (
            {0: "not an image"},
            "img-ca6bc42fb4597e15",
        )
        assert project.concepts == [
            Concept("C0040405", "CT", is_umls=True),
            Concept("cyst", "Cyst", ("bleb", "kyst"), "Thin-walled"),
            Concept("kyst", merged_into=1),
        ]
        truth = project.truth()
        present = [sorted(truth.present[[image]].indices) for image in range(10)]
        assert present == [[], [0], [0, 1], [0], [1], [1], [0], [0, 1], [1], [0]]
        assert (truth.unsure.nonzero()[0].tolist(), project.decisions.disputed()) == ([1, 3], [3])
        assert project.decisions.annotations(1).decided == {0: State.PRESENT, 1: State.UNSURE}
        assert [row[1:] for row in project.decisions.history(2)] == [
            ("first", 0, "absent", "single", 0, None, 0, 1, ())
        ]
        assert project.decisions.history(4)[0][4] == "bulk"
        assert project.unmatched_rows() == [("labels.csv", 10, "gone")]
        assert project.settings.get("position") == {"image": 3, "query": {"split": "train"}}
        assert project.runs.threshold_sets("1-cedd") == {
            "": Thresholds(400, {0: Rule(250, locked=True), 2: Rule(off=True)}, True),
            "Strict": Thresholds(600, {1: Rule(off=True), 2: Rule(off=True)}),
        }
        stored = project.runs.load().scores.of_image(1)
        assert stored == pytest.approx({0: 0.70298105, 1: 0.70868081})

        ccd("save-run", project.folder, tmp_path / "run.ccdrun", "--allow-image-features")
        ccd("apply", project.folder, tmp_path / "run.ccdrun")
        assert project.runs.load().scores.of_image(1) == pytest.approx(stored, abs=1e-3)


def test_format_1_gets_its_patients_from_its_paths_and_keeps_its_splits(tmp_path):
    folder = unpacked(tmp_path)
    with closing(sqlite3.connect(folder / "project.sqlite")) as database, database:
        database.execute(
            "UPDATE images SET path = printf('LIDC-IDRI-%04d/%d.png', id % 5, id), patient = NULL, study = NULL"
        )
    with Project(folder) as project:
        assert project.groups(by_content=False).tolist() == [*range(5)] * 2
        assert project.images.splits.tolist() == ["test"] * 2 + ["train"] * 6 + ["valid"] * 2


def unpacked(tmp_path):
    with zipfile.ZipFile(STORED / "format-1.zip") as archive:
        archive.extractall(tmp_path)
    return tmp_path / "project"


def test_a_migrated_database_has_the_schema_of_a_new_one_and_no_bare_hash(project, tmp_path):
    def schema(database):
        query = (
            'SELECT m.name, c.name, c.type, c."notnull", c.dflt_value, c.pk'
            " FROM sqlite_master AS m LEFT JOIN pragma_table_info(m.name) AS c"
        )
        return set(database.execute(query))

    folder, bare = unpacked(tmp_path / "old"), hashed_key(PRIVATE[1]).encode()
    assert bare in (folder / "project.sqlite").read_bytes()
    with Project(folder) as old:
        assert schema(old.database) == schema(project.database)
    assert bare not in (folder / "project.sqlite").read_bytes()


def test_a_project_of_format_1_that_cannot_be_written_still_opens(tmp_path, monkeypatch):
    file, connect = unpacked(tmp_path) / "project.sqlite", sqlite3.connect
    before = file.read_bytes()

    def read_only(name, **options):
        return connect(f"{name.as_uri()}?mode=ro" if name else name, uri=True, **options)

    monkeypatch.setattr(sqlite3, "connect", read_only)
    with Project(file.parent) as project:
        assert (project.decisions.disputed(), len(project.runs.load().scores.images)) == ([3], 9)
    assert file.read_bytes() == before


def test_a_run_file_and_a_merge_file_of_format_1(ccd, tmp_path):
    with Project(unpacked(tmp_path)) as old:
        ccd("new", tmp_path / "new", tmp_path / "source")
        ccd("apply", tmp_path / "new", STORED / "format-1.ccdrun")
        assert ccd("merge", old.folder, STORED / "format-1-decisions.json")["edits"] == 0
        assert ccd("merge", tmp_path / "new", STORED / "format-1-decisions.json")["disputed_images"] == 1
    with Project(tmp_path / "new") as new:
        image = new.images.paths.index("test/ct.dcm")
        assert list(new.runs.load().scores.of_image(image).values()) == pytest.approx([0.70298, 0.70868], abs=1e-3)
        assert list(new.decisions.annotations(image).decided.values()) == [State.PRESENT, State.UNSURE]
