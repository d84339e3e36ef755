"""Things move, and things break."""

import errno
import os
import shutil
import sqlite3
import zipfile
from contextlib import closing

import numpy as np
import pytest
from PIL import Image

from ccd.domain.labels import State
from ccd.domain.review import Decision, Edit
from ccd.formats import tables
from ccd.storage.backups import BACKUPS_KEPT, back_up, backups_of
from ccd.storage.project import Project
from ccd.storage.run_files import write_scores
from tests.fuzzing import fuzz
from tests.kills import kill_repeatedly
from tests.support import make_project, write_files

TRAIN = "--detector", "cedd", "--set", "head=ridge"


@pytest.fixture
def own(ccd, phantoms, tmp_path):
    """A trained project with images of its own, in which image 20 is confirmed with everything rejected."""
    ccd("new", tmp_path / "project", shutil.copytree(phantoms, tmp_path / "source"))
    ccd("train", tmp_path / "project", *TRAIN)
    with Project(tmp_path / "project") as project:
        rejected = {0, *project.decisions.annotations(20).imported}
        project.decisions.record(Edit(20, tuple(Decision(at, State.ABSENT) for at in rejected), True), "reader")
        yield project


def assert_kept(folder):
    with Project(folder) as project:
        annotations = project.decisions.annotations(20)
        assert annotations.decided[0] is State.ABSENT and annotations.confirmed
        assert set(annotations.decided.values()) == {State.ABSENT}
        assert project.runs.load("1-cedd-ridge").scores.values.shape == (176, 12)


def test_images_moved_alone_are_relinked_by_content(ccd, own, tmp_path):
    contents = [own.image_path(image).read_bytes() for image in range(176)]
    (tmp_path / "Bilder ü").mkdir()
    for image in range(176):
        own.image_path(image).rename(tmp_path / "Bilder ü" / f"{175 - image}.jpg")
    assert "ccd relink" in ccd("train", own.folder, *TRAIN, fails=True)
    assert "nothing was changed" in ccd("relink", own.folder, write_files(tmp_path / "other", ["a.png"]), fails=True)
    assert ccd("relink", own.folder, tmp_path / "Bilder ü")["moved"] == 176
    own.reload()
    assert [own.image_path(image).read_bytes() for image in range(176)] == contents
    assert_kept(own.folder)


def test_a_rescan_with_the_drive_or_a_part_away_deletes_nothing(ccd, own, tmp_path):
    before = ccd("info", own.folder)
    (tmp_path / "source").rename(tmp_path / "away")
    assert "nothing was changed" in ccd("rescan", own.folder, fails=True)
    (tmp_path / "away").rename(tmp_path / "source")
    (tmp_path / "source" / "train").rename(tmp_path / "away")
    assert ccd("rescan", own.folder)["missing"] == 120
    (tmp_path / "away").rename(tmp_path / "source" / "train")
    assert ccd("rescan", own.folder)["changed"] == 0
    assert ccd("info", own.folder) == before


def test_new_and_changed_images_are_scored_and_a_reviewed_one_is_flagged(ccd, own):
    old = own.runs.load().scores
    for path, like in ((own.image_path(20), 20), (own.source / "test" / "new.png", 1)):
        with Image.open(own.image_path(like)) as image:
            image.copy().save(path, "PNG", compress_level=0)
    update = ccd("rescan", own.folder)
    assert [update[key] for key in ("added", "changed", "changed_since_review", "run")] == [1, 1, 1, "2-cedd-ridge"]
    own.reload()
    new = own.runs.load().scores
    assert new.values[176] == pytest.approx(old.values[1], abs=1e-4)
    assert (new.values[21:176] == old.values[21:]).all()
    assert (own.images.splits[176], ccd("rescan", own.folder)["run"]) == ("test", None)
    assert_kept(own.folder)
    own.decisions.record(Edit(20, (), True), "reader")
    assert own.changed_since_review() == {}


def test_swapped_files_keep_their_own_decisions(ccd, own):
    first, second = own.image_path(20), own.image_path(21)
    content = first.read_bytes()
    second.replace(first)
    second.write_bytes(content)
    assert ccd("rescan", own.folder)["changed"] == 0
    own.reload()
    assert own.image_path(20) == second


def test_new_labels_and_retraining_never_bring_back_a_rejected_concept(ccd, own, tmp_path):
    (tmp_path / "again.csv").write_text(f"ID,CUIs\n{own.images.ids[20]},{own.concepts[0].code}\nnowhere,C1\n")
    imported = ccd("import-labels", own.folder, tmp_path / "again.csv")
    assert (imported["images"], imported["unmatched"]) == (1, 1)
    ccd("train", own.folder, *TRAIN, "--set", "threshold=0.001")
    own.reload()
    assert own.truth().present[[20]].sum() == 0
    assert_kept(own.folder)


@pytest.mark.parametrize("damage", ["deleted", "cut", "rubbish"])
def test_a_lost_or_damaged_cache_changes_no_result(ccd, own, damage):
    before = ccd("train", own.folder, *TRAIN)["f1"]
    for path in [path for path in own.cache_folder.rglob("*") if path.is_file()]:
        path.unlink() if damage == "deleted" else path.write_bytes(
            path.read_bytes()[:40] if damage == "cut" else b"\xff?"
        )
    assert ccd("train", own.folder, *TRAIN)["f1"] == before


def test_a_damaged_run_is_named_and_harms_nothing_else(ccd, own, tmp_path):
    ccd("train", own.folder, *TRAIN)
    os.truncate(own.runs.folder / "2-cedd-ridge" / "scores.npy", 200)
    assert "2-cedd-ridge are missing or damaged" in ccd("export", own.folder, tmp_path / "out.csv", fails=True)
    assert [run["metrics"] is None for run in ccd("runs", own.folder)["runs"]] == [False, True]
    assert_kept(own.folder)


def test_a_full_disk_says_so_and_leaves_nothing_half_written(ccd, own, tmp_path, monkeypatch):
    def refuse(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    (tmp_path / "out.csv").write_text("the earlier export")
    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", refuse)
        assert "No space left" in ccd("train", own.folder, *TRAIN, fails=True)
        assert "No space left" in ccd("export", own.folder, tmp_path / "out.csv", fails=True)
    assert (tmp_path / "out.csv").read_text() == "the earlier export"
    assert not list(tmp_path.rglob(".partial*"))
    own.database.execute("PRAGMA max_page_count = 1")
    with pytest.raises(sqlite3.OperationalError, match="full"):
        own.decisions.record(Edit(20, (Decision(0, State.PRESENT),)), "reader" * 10_000)
    assert_kept(own.folder)


def test_a_second_training_is_refused_while_one_runs(ccd, own):
    with own.runs.stage("first") as (_, folder):
        write_scores(folder, np.arange(1), np.arange(1), [np.zeros((1, 1))])
        assert "being trained already" in ccd("train", own.folder, *TRAIN, fails=True)


@pytest.mark.parametrize("damage", ["header", "middle", "emptied", "deleted"])
def test_a_damaged_database_is_restored_with_its_later_runs(ccd, own, damage):
    back_up(own.folder)
    assert "is sound" in ccd("restore", own.folder, fails=True)
    ccd("train", own.folder, *TRAIN)
    own.close()
    path = own.folder / "project.sqlite"
    content = path.read_bytes()
    path.write_bytes(
        {"header": b"x" * 99 + content[99:], "middle": content[:4096] + b"\xff" * (len(content) - 4096)}.get(
            damage, b""
        )
    )
    if damage == "deleted":
        path.unlink()
    assert "ccd restore" in ccd("info", own.folder, fails=True)
    ccd("restore", own.folder)
    assert_kept(own.folder)
    assert ccd("info", own.folder)["current_run"] == "2-cedd-ridge"


def test_backups_rotate_and_only_after_a_change(own):
    for image in range(BACKUPS_KEPT + 2):
        own.decisions.record(Edit(image, (), True), "reader")
        back_up(own.folder)
    kept = backups_of(own.folder)
    back_up(own.folder)
    assert (len(kept), backups_of(own.folder)) == (BACKUPS_KEPT, kept)


def test_a_newer_format_is_refused_untouched(ccd, tmp_path):
    make_project(tmp_path, ["a.png"]).close()
    with closing(sqlite3.connect(tmp_path / "project" / "project.sqlite")) as database:
        database.execute("PRAGMA user_version = 99")

    def contents():
        return {path: path.read_bytes() for path in (tmp_path / "project").rglob("*") if path.is_file()}

    before = contents()
    for command in ("info", "train", "rescan", "restore"):
        ccd(command, tmp_path / "project", fails=True)
    assert contents() == before


def test_kills_at_random_moments_lose_nothing(phantoms, tmp_path):
    assert kill_repeatedly(phantoms, tmp_path, 8) > 0


def test_tables_past_the_limits_are_refused(ccd, tmp_path, monkeypatch):
    make_project(tmp_path, ["a.png"]).close()
    (tmp_path / "long.csv").write_bytes(b"a\n" * (tables.MOST_ROWS + 1))
    (tmp_path / "wide.csv").write_text("id,labels\n" + "".join(f"a,c{at};\n" for at in range(60_001)))
    with zipfile.ZipFile(tmp_path / "packed.xlsx", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/sharedStrings.xml", bytes(30_000_000))
    monkeypatch.setattr(tables, "MOST_BYTES", 20_000_000)
    for name in ("long.csv", "wide.csv", "packed.xlsx"):
        assert "the limit of" in ccd("import-labels", tmp_path / "project", tmp_path / name, fails=True)
    assert ccd("info", tmp_path / "project")["concepts"] == 0


def test_awkward_names_stay_text_everywhere(ccd, tmp_path):
    names = ["=1+1", "<b>$x^$</b>", "O'Brien\"); DROP TABLE images;--", "100% _a_ & {b}"]
    ids = ["007", "NA", "=cmd", "ü 名", "1e5", "x", "y", "z"]
    with make_project(tmp_path, [f"{name}.png" for name in ids]) as project:
        ccd("concepts", project.folder, *(word for name in names for word in ("--add", name)))
        for image in range(8):
            project.decisions.record(
                Edit(image, tuple(Decision(at, State.PRESENT) for at in range(4)), True), "=reader"
            )
        ccd("train", project.folder, *TRAIN)
        ccd("export", project.folder, tmp_path / "out.csv")
        assert "\n'=cmd," in (tmp_path / "out.csv").read_text()
        ccd("map", project.folder, tmp_path / "map.svg", "--method", "pca", "--concept", names[1])
        assert "&lt;b&gt;$x^$" in (tmp_path / "map.svg").read_text()
        assert (
            ccd("import-labels", project.folder, tmp_path / "out.csv").items() >= {"images": 8, "unmatched": 0}.items()
        )
        project.reload()
        assert ([concept.code for concept in project.concepts], sorted(project.images.ids)) == (names, sorted(ids))
        assert all(project.decisions.annotations(image).imported == {0, 1, 2, 3} for image in range(8))


def test_damaged_files_give_messages_not_tracebacks(tmp_path):
    assert fuzz(tmp_path, 1000) == []
