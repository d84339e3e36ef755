"""Each release must open these whole. They are never made again: a new format adds a file of its own."""

import zipfile
from pathlib import Path

import pytest

from ccd.domain.concepts import Concept
from ccd.domain.labels import State
from ccd.domain.thresholds import Rule, Thresholds
from ccd.storage.project import Project


def test_format_1(ccd, tmp_path):
    with zipfile.ZipFile(Path(__file__).parents[1] / "stored" / "format-1.zip") as archive:
        archive.extractall(tmp_path)
    with Project(tmp_path / "project") as project:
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
        assert [row[1:] for row in project.decisions.history(2)] == [("first", 0, "absent", "single", 0, None, 0, 1)]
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
