import csv
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from ccd.domain.aim import Aim
from ccd.domain.labels import State
from ccd.domain.marks import Mark
from ccd.domain.review import Decision, Edit
from ccd.models.catalogue import usual_recipes
from ccd.services.review.evidence import with_evidence
from ccd.services.review.live_findings import marks_call_for_training, with_marks_learnt
from ccd.storage.project import Project
from tests.spots import HEIGHT, WIDTH, is_on_spot, write_spots
from tests.support import add_run


@pytest.fixture
def trained(spots_project, tmp_path):
    folder, corners = spots_project
    return shutil.copytree(folder, tmp_path / "project"), corners


def table(path):
    with path.open() as file:
        return {Path(row["ID"]).stem: row for row in csv.DictReader(file)}


def locations(ccd, project, *options):
    ccd("export", project, project.with_name("places.csv"), "--format", "locations", "--concept", "Spot", *options)
    return table(project.with_name("places.csv"))


def test_it_finds_the_spots_and_says_where_in_the_images_own_pixels(ccd, trained):
    project, corners = trained
    figures = ccd("evaluate", project)["per_concept"]["spot"]
    assert figures["auc"] > 0.95 and figures["sensitivity"] >= 0.8
    rows = locations(ccd, project, "--split", "valid")
    assert len(rows) == 30 and list(rows["v0"]) == ["ID", "Concept", "position", "x", "y", "score"]
    hits = [
        is_on_spot(corners[name], float(row["x"]), float(row["y"])) for name, row in rows.items() if name in corners
    ]
    assert sum(hits) >= 9 and len(hits) == 10


def test_locations_are_the_same_after_the_cache_is_deleted(ccd, trained):
    project, _ = trained
    before = locations(ccd, project)
    with Project(project) as opened:
        shutil.rmtree(opened.cache_folder)
        assert not with_evidence(opened, opened.runs.load()).evidence.is_complete
    assert locations(ccd, project) == before


def test_a_saved_run_and_a_rescan_score_and_locate_new_images_alike(ccd, trained, tmp_path):
    project, _ = trained
    ccd("save-run", project, tmp_path / "spots.ccdrun", "--allow-image-features")
    corners = write_spots(tmp_path / "other" / "images", train=0, valid=0, unlabelled=9, seed=1)
    ccd("new", tmp_path / "second", tmp_path / "other" / "images")
    ccd("apply", tmp_path / "second", tmp_path / "spots.ccdrun")
    applied = locations(ccd, tmp_path / "second")
    assert all(
        is_on_spot(corner, float(applied[name]["x"]), float(applied[name]["y"])) for name, corner in corners.items()
    )

    with Project(project) as opened:
        source = shutil.copytree(opened.source, tmp_path / "moved")
    for name in applied:
        shutil.copy(tmp_path / "other" / "images" / "train" / f"{name}.png", source / "train" / f"new{name}.png")
    ccd("relink", project, source)
    ccd("rescan", project)
    rescanned = locations(ccd, project)
    for name, row in applied.items():
        for column in ("x", "y", "score"):
            assert float(rescanned[f"new{name}"][column]) == pytest.approx(float(row[column]), abs=2e-3)


def test_a_run_without_a_patch_head_leaves_the_place_empty(ccd, trained):
    project, _ = trained
    ccd("train", project, "--detector", "cedd", "--set", "head=ridge")
    assert {(row["x"], row["y"], row["position"]) for row in locations(ccd, project).values()} == {("", "", "0")}
    assert "--concept" in ccd("export", project, project / "a.csv", "--format", "locations", fails=True)
    assert "takes a concept" in ccd("export", project, project / "a.csv", "--concept", "spot", fails=True)


def test_patches_past_the_budget_are_refused_before_any_work(ccd, trained, tiny_weights):
    changes = "--set", f"backbone={tiny_weights}", "--set", "cache_gigabytes=0.001"
    assert "past the budget" in ccd("train", trained[0], "--detector", "findings", *changes, fails=True)
    recipes, reason = usual_recipes(Aim.FINDINGS, 800_000, has_findings=False)
    assert [recipe.name for recipe in recipes] == ["default"] and "past the budget" in reason


def test_clicks_change_the_next_scores_and_undoing_them_brings_the_runs_back(trained):
    folder, corners = trained
    with Project(folder) as project:
        run = with_evidence(project, project.runs.load())
        images = {Path(path).stem: at for at, path in enumerate(project.images.paths)}
        upcoming = np.array([images[f"u{number}"] for number in range(6, 12)])

        def scores():
            return with_marks_learnt(project, project.truth(), run, run, project.groups(), upcoming).scores.rows(
                upcoming
            )

        untouched = scores()
        assert np.array_equal(untouched, run.scores.rows(upcoming))
        x, y = corners["u0"]
        click = Decision(0, State.PRESENT, marks=(Mark(x + 12, y + 12, 0, 0, WIDTH, HEIGHT),))
        edit = project.decisions.record(Edit(images["u0"], (click,)), "reader")
        assert not np.array_equal(scores(), untouched)
        project.decisions.set_undone(edit, True)
        assert np.array_equal(scores(), untouched)
        truth = project.truth()
        assert marks_call_for_training(project, truth, None) and not marks_call_for_training(project, truth, run)
        outgrown = replace(run, record=replace(run.record, details=run.record.details | {"marks": 3}))
        assert marks_call_for_training(project, truth, outgrown)
        add_run(project, 0.5)
        assert not marks_call_for_training(project, truth, outgrown)
