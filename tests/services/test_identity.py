"""Scores and decisions stay with their image and concept, whatever happens to ids and paths."""

import csv
import shutil

import numpy as np
import pytest
from PIL import Image

from ccd.domain.labels import State
from ccd.domain.review import Decision, Edit
from ccd.storage.backups import backups_of
from ccd.storage.project import Project
from tests.dicom_files import write_ct
from tests.support import make_project

IMAGES = [f"{at}.png" for at in range(6)]
LABELS = {"labels.csv": "id,labels\n" + "".join(f"{at},cyst\n" for at in range(6))}
QUICK = ("--detector", "cedd", "--set", "head=ridge")


def write_noise(path, seed):
    Image.fromarray(np.random.default_rng(seed).integers(0, 255, (24, 32), np.uint8)).save(path)


def import_scores(ccd, folder, text):
    (folder.parent / "scores.csv").write_text(text)
    return ccd("import-scores", folder, folder.parent / "scores.csv")["run"]


def suggested(ccd, folder, *options):
    ccd("export", folder, folder.parent / "out.csv", "--format", "csv", "--split", "all", *options)
    with (folder.parent / "out.csv").open() as file:
        return {row["ID"]: row["Concepts"] for row in csv.DictReader(file) if row["Concepts"]}


def go_back_to_the_start(ccd, folder):
    ccd("restore", folder, "--backup", backups_of(folder)[-1])


def test_a_run_keeps_its_concepts_through_a_restore(ccd, tmp_path):
    make_project(tmp_path, IMAGES, LABELS).close()
    folder = tmp_path / "project"
    ccd("concepts", folder, "--add", "unused")
    run = import_scores(ccd, folder, "ID,tumour,cyst\n0,1,0\n1,0,1\n")
    go_back_to_the_start(ccd, folder)
    ccd("concepts", folder, "--add", "fracture")
    import_scores(ccd, folder, "ID,fracture\n2,1\n")
    assert suggested(ccd, folder, "--run", run) == {"0": "tumour", "1": "cyst"}


def test_scores_stay_with_their_image_through_a_restore_and_a_rescan(ccd, tmp_path):
    make_project(tmp_path, IMAGES, LABELS).close()
    folder = tmp_path / "project"
    write_noise(tmp_path / "source" / "z.png", 100)
    ccd("rescan", folder)
    run = import_scores(ccd, folder, "ID,cyst\n0,0\n1,1\nz,1\n")
    go_back_to_the_start(ccd, folder)
    assert suggested(ccd, folder, "--run", run) == {"1": "cyst"}
    write_noise(tmp_path / "source" / "a.png", 101)
    ccd("rescan", folder)
    assert suggested(ccd, folder, "--run", run) == {"1": "cyst", "z": "cyst"}


@pytest.mark.parametrize("has_alias_of_format_1", [False, True])
def test_a_merge_tells_apart_two_files_that_were_added_at_one_path(ccd, tmp_path, has_alias_of_format_1):
    (tmp_path / "a").mkdir()
    make_project(tmp_path / "a", IMAGES, LABELS).close()
    shutil.copytree(tmp_path / "a", tmp_path / "b")
    for seed, site in enumerate("ab"):
        write_ct(tmp_path / site / "source" / "new" / "IM0001.dcm", seed, PatientID=site)
        write_noise(tmp_path / site / "source" / "same.png", 100)
        ccd("rescan", tmp_path / site / "project")
    with Project(tmp_path / "a" / "project") as ours, Project(tmp_path / "b" / "project") as theirs:
        if has_alias_of_format_1:
            theirs.database.execute("UPDATE images SET alias = ? WHERE id = 6", (ours.aliases()[6],))
        for image in (6, 7):
            theirs.decisions.record(Edit(image, (Decision(0, State.PRESENT),)), "second")
        assert ccd("merge", ours.folder, theirs.folder)["unknown_images"] == 1
        assert [ours.images.paths[at] for at in np.flatnonzero(ours.statuses())] == ["same.png"]


def test_a_merged_concept_never_comes_back(ccd, project, tmp_path):
    old, kept = (concept.code for concept in project.concepts[:2])
    ccd("train", project.folder, *QUICK)
    ccd("thresholds", project.folder, "--save", "before")
    ccd("save-run", project.folder, tmp_path / "run.ccdrun", "--allow-image-features")
    had = {name for name, codes in suggested(ccd, project.folder).items() if old in codes}
    ccd("concepts", project.folder, "--merge", old, kept)
    ccd("thresholds", project.folder, "--use", "before")
    assert had and old not in str(suggested(ccd, project.folder))
    ccd("apply", project.folder, tmp_path / "run.ccdrun")
    applied = suggested(ccd, project.folder)
    assert old not in str(applied)
    assert all(kept in applied[name] for name in had if "test" in name)
    import_scores(ccd, project.folder, f"ID,{old},{kept}\nsynthetic_test_1,1,0\nsynthetic_test_2,0,1\n")
    assert suggested(ccd, project.folder) == {"synthetic_test_1": kept, "synthetic_test_2": kept}


def test_an_applied_run_knows_its_training_pictures_under_other_names_and_formats(ccd, project, tmp_path):
    ccd("train", project.folder, *QUICK)
    ccd("save-run", project.folder, tmp_path / "run.ccdrun", "--allow-image-features")
    (tmp_path / "copies").mkdir()
    for at in range(len(project.images)):
        with Image.open(project.image_path(at)) as picture:
            picture.resize((200, 200)).save(tmp_path / "copies" / f"{at}.png")
    ccd("new", tmp_path / "other", tmp_path / "copies")
    ccd("apply", tmp_path / "other", tmp_path / "run.ccdrun")
    ccd("save-run", tmp_path / "other", tmp_path / "again.ccdrun", "--allow-image-features")
    ccd("apply", project.folder, tmp_path / "again.ccdrun")
    training = np.flatnonzero(project.images.in_split("train"))
    with Project(tmp_path / "other") as other:
        for learnt in (other.runs.load().scores.learnt, project.runs.load().scores.learnt):
            assert np.isin(training, learnt).all()
            assert not project.images.in_split("test")[learnt].any()


def test_editing_headers_leaves_out_of_fold_scores_as_they_are(ccd, tmp_path):
    def write_all(**tags):
        for at in range(14):
            write_ct(tmp_path / "source" / f"{at}.dcm", at, PatientID=f"P{at}", **tags)

    write_all()
    (tmp_path / "source" / "labels.csv").write_text(
        "id,labels\n" + "".join(f"{at},{'ab'[at % 2]}\n" for at in range(14))
    )
    ccd("new", tmp_path / "project", tmp_path / "source")
    ccd("train", tmp_path / "project", *QUICK)
    with Project(tmp_path / "project") as project:
        before = project.runs.load().scores.values.copy()
        write_all(InstitutionName="Elsewhere")
        ccd("rescan", project.folder)
        assert project.runs.load().scores.values == pytest.approx(before, abs=1e-5)


@pytest.mark.parametrize(("shared", "is_copy", "judged"), [(10, False, 30), (10, True, 30), (1, True, 40)])
def test_a_given_split_does_not_judge_with_training_patients_or_many_copies(ccd, tmp_path, shared, is_copy, judged):
    rows = ["id,patient,labels"]
    for split, first in (("train", 0), ("valid", 40)):
        (tmp_path / "source" / split).mkdir(parents=True)
        for at in range(first, first + 40):
            original = at - 40 if 40 <= at < 40 + shared else at
            write_noise(tmp_path / "source" / split / f"x{at}.png", original if is_copy else at)
            rows.append(f"x{at},p{at if is_copy else original},{'ab'[at % 2]}")
    (tmp_path / "source" / "labels.csv").write_text("\n".join(rows))
    ccd("new", tmp_path / "project", tmp_path / "source")
    assert ccd("train", tmp_path / "project", *QUICK)["images"] == judged


def test_the_default_ensemble_takes_each_file_of_features(ccd, project, tmp_path):
    present, runs = project.truth().present.toarray(), []
    for noise in (0.3, 30):
        values = present + np.random.default_rng(0).normal(0, noise, present.shape)
        np.savez(tmp_path / "features.npz", ids=project.images.paths, features=values)
        runs.append(ccd("import-features", project.folder, tmp_path / "features.npz")["run"])
    assert ccd("train", project.folder, "--detector", "ensemble")["details"]["members"][runs[0]] > 0.8
