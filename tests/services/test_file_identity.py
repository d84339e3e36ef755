"""Labels and decisions stay with their picture, whatever happens to the files."""

import os
import shutil

import numpy as np
import pytest
from PIL import Image

from ccd.base.progress import Progress
from ccd.domain.labels import State
from ccd.domain.review import Decision, Edit
from ccd.services.importing.checking import check_files, holds_another_picture, verify_files
from ccd.services.importing.create import create_project
from ccd.services.importing.updating import rescan
from ccd.storage.project import Project
from tests.dicom_files import write_ct
from tests.support import make_project, write_files

LABELS = "id,labels,patient\na,cyst,ann\nb,mass,bob\nc,mass,ann"
ROUTES = {
    "rescan": rescan,
    "relink": lambda project, progress: rescan(project, progress, project.source),
    "training": check_files,
    "export": verify_files,
}
routes = pytest.mark.parametrize("look", ROUTES.values(), ids=ROUTES)


@pytest.fixture
def archive(tmp_path):
    """Three files of one size and date, as from a zip. The first is confirmed."""
    for seed, name in enumerate("abc"):
        os.utime(write_ct(tmp_path / "source" / f"{name}.dcm", seed, PatientID=f"P{seed}"), (1e9, 1e9))
    with make_project(tmp_path, [], {"labels.csv": LABELS}) as project:
        project.decisions.record(Edit(0, (Decision(0, State.PRESENT),), True), "reader")
        yield project


def labels_by_file(project):
    truth = project.truth()
    return {
        path: [project.concepts[each].code for each in truth.present[[at]].indices] if truth.complete[at] else None
        for at, path in enumerate(project.images.paths)
        if project.images.readable[at]
    }


@routes
def test_another_picture_takes_nothing_over_and_the_old_one_is_found_again(archive, look):
    path, before = archive.image_path(0), labels_by_file(archive)
    content = path.read_bytes()
    os.utime(write_ct(path, 99, PatientID="P9", StudyInstanceUID="1.9", SeriesInstanceUID="1.99"), (1e9, 1e9))
    assert [holds_another_picture(archive, at) for at in range(3)] == [True, False, False]
    look(archive, Progress())
    assert not labels_by_file(archive).get("a.dcm")
    assert archive.images.displaced[0] and not archive.image_path(0).exists()
    rescan(archive, Progress())
    assert labels_by_file(archive) == before | {"a.dcm": None}
    assert archive.groups().tolist() == [0, 1, 0, 3]
    assert not archive.decisions.annotations(3).confirmed

    path.write_bytes(content)
    look(archive, Progress())
    assert labels_by_file(archive) == before
    assert archive.image_path(0) == path and archive.decisions.annotations(0).confirmed
    assert archive.changed_since_review() == {}


@routes
def test_swapped_files_keep_their_own_labels(archive, look):
    first, second, spare = archive.image_path(0), archive.image_path(1), archive.source / "spare"
    for old, new in ((first, spare), (second, first), (spare, second)):
        old.rename(new)
    look(archive, Progress())
    assert labels_by_file(archive) == {"a.dcm": ["mass"], "b.dcm": ["cyst"], "c.dcm": ["mass"]}


@routes
def test_an_edited_header_leaves_the_image_what_it_was(archive, look):
    before = labels_by_file(archive)
    write_ct(archive.image_path(0), 0, PatientID="pseudonym", WindowWidth=1500, WindowCenter=-600)
    assert not holds_another_picture(archive, 0)
    look(archive, Progress())
    assert (labels_by_file(archive), len(archive.images)) == (before, 3)


@pytest.mark.parametrize(("suffix", "size"), [(".jpg", None), (".png", None), (".jpg", (150, 150))])
def test_a_picture_saved_again_is_the_same_image(phantoms, tmp_path, suffix, size):
    create_project(tmp_path / "project", shutil.copytree(phantoms / "test", tmp_path / "source"), None, Progress())
    with Project(tmp_path / "project") as project:
        for path in map(project.image_path, range(16)):
            with Image.open(path) as picture:
                copy = picture.resize(size or picture.size)
            path.unlink()
            copy.save(path.with_suffix(suffix), quality=60)
        update = rescan(project, Progress())
    assert (update.found, update.changed, update.added) == (16, 16, 0)


def test_a_picture_under_a_missing_images_name_does_not_get_its_row(tmp_path):
    with make_project(tmp_path, ["a.png", "b.png", "c.png"], {"labels.csv": LABELS}) as project:
        project.image_path(0).unlink()
        project.image_path(1).rename(project.source / "renamed.png")
        rescan(project, Progress())
        for seed, name in enumerate(["a.bmp", "b.png"], 50):
            Image.fromarray(np.random.default_rng(seed).integers(0, 255, (24, 32), np.uint8)).save(
                project.source / name
            )
        rescan(project, Progress())
        assert labels_by_file(project) == {"renamed.png": ["mass"], "c.png": ["mass"], "a.bmp": None, "b.png": None}


def test_renamed_files_keep_the_patients_that_their_old_names_gave(tmp_path):
    with make_project(tmp_path, [f"patient{at // 2}/{at}.png" for at in range(4)]) as project:
        for at in range(4):
            project.image_path(at).rename(project.source / f"{at}.png")
        for _ in range(2):
            rescan(project, Progress())
            assert project.groups().tolist() == [0, 0, 2, 2]


def test_a_project_copied_beside_another_sites_images_keeps_to_its_own(ccd, tmp_path):
    names = ["a.png", "b.png", "c.png"]
    make_project(tmp_path / "A", names, {"labels.csv": LABELS}).close()
    write_files(tmp_path / "B" / "source", ["x.png", "y.png", "z.png", *names])
    for name in "xyz":  # these are the first site's pictures
        (tmp_path / "B" / "source" / f"{name}.png").unlink()
    copy = shutil.copytree(tmp_path / "A" / "project", tmp_path / "B" / "project")
    assert ccd("info", copy)["source"] == str(tmp_path / "A" / "source")
    (tmp_path / "A").rename(tmp_path / "away")
    assert "ccd relink" in ccd("train", copy, "--detector", "cedd", fails=True)
    assert "nothing was changed" in ccd("relink", copy, tmp_path / "B" / "source", fails=True)
    shutil.copytree(tmp_path / "away" / "source", tmp_path / "B" / "source", dirs_exist_ok=True)
    assert ccd("info", copy)["source"] == str(tmp_path / "B" / "source")


def test_an_export_with_no_rescan_confirms_no_other_picture(ccd, archive, tmp_path):
    archive.decisions.record(Edit(1, (), True), "reader")
    write_ct(archive.image_path(0), 99)
    ccd("export", archive.folder, tmp_path / "out.csv", "--format", "reviewed-csv", "--identify")
    assert {line.split(",")[0] for line in (tmp_path / "out.csv").read_text().splitlines()[1:]} == {"b"}
