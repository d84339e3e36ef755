"""No figure rests on images that a run, its thresholds or its weights were fitted on."""

import json
from dataclasses import replace
from itertools import compress

import numpy as np
import pytest
from scipy.special import expit
from sklearn import metrics as reference

from ccd.analysis.comparison import better_run, compare_runs, run_to_end_on
from ccd.analysis.evaluation import evaluate, measure_run
from ccd.analysis.tuning.curves import ConceptCurves
from ccd.base.progress import Progress
from ccd.cli import main as cli
from ccd.domain.aim import Aim, aim_of
from ccd.domain.evaluation_set import EvaluationSet
from ccd.domain.labels import State
from ccd.domain.review import Decision, Edit
from ccd.domain.splits import Split
from ccd.domain.thresholds import Rule, Thresholds
from ccd.services.thresholds import propose, store_aim
from ccd.storage.project import Project
from tests.support import add_noisy_run, add_run, make_project, sheet_of


class Study:
    """A project of given labels. Each patient has `slices` images; patients go to train, valid and test in turn."""

    def __init__(self, folder, ccd, present, slices=1):
        self.folder, self.ccd, self.present = folder, ccd, present
        self.ids = [f"{number:04x}" for number in np.random.default_rng(0).permutation(len(present))]
        self.codes = [f"finding{at}" for at in range(present.shape[1])]
        self.splits = np.array(["train", "valid", "test"])[np.arange(len(present)) // slices % 3]
        rows = [["ID", "patient", "split", *self.codes]]
        for at, name in enumerate(self.ids):
            rows.append([name, f"p{at // slices}", self.splits[at], *map(str, present[at].astype(int))])
        labels = {"labels.csv": "\n".join(map(",".join, rows))}
        with make_project(folder, [f"{name}.png" for name in self.ids], labels) as project:
            self.path = project.folder

    def table(self, values, headings):
        rows = [["ID", *headings], *([name, *map(str, row)] for name, row in zip(self.ids, values, strict=True))]
        (path := self.folder / "numbers.csv").write_text("\n".join(map(",".join, rows)))
        return path

    def import_scores(self, values):
        return self("import-scores", self.table(values, self.codes))

    def __call__(self, command, *arguments, **options):
        return self.ccd(command, self.path, *arguments, **options)

    def open(self):
        return Project(self.path)


def informedness(report):
    """Sensitivity + specificity − 1, averaged over concepts. It is 0 at chance, whatever the thresholds."""
    return np.mean([each["sensitivity"] + each["specificity"] - 1 for each in report["per_concept"].values()])


@pytest.mark.parametrize("slices", [1, 3], ids=["by image", "by patient"])
def test_with_random_labels_every_figure_is_at_chance(ccd, tmp_path, slices):
    random, patients, concepts = np.random.default_rng(slices), 150, 60
    present = np.repeat(random.random((patients, concepts)) < 0.25, slices, axis=0)
    study = Study(tmp_path, ccd, present, slices)

    def alike_within_patients(width):
        values = np.repeat(random.standard_normal((patients, width)), slices, axis=0)
        return values + 0.01 * random.standard_normal(values.shape)

    def assert_chance(report, f1="f1"):
        assert report[f1] <= report["baseline_f1"] + 0.01
        assert report["macro_f1"] <= report["baseline_macro_f1"]
        assert abs(informedness(report)) < 0.05

    for _ in range(2):
        study.import_scores(expit(alike_within_patients(concepts)))
    assert_chance(report := study("evaluate"))
    assert (report["images"], report["patients"], report["cross_fitted"]) == (50 * slices, 50, True)
    assert report["macro_auc"] == pytest.approx(0.5, abs=0.04)
    assert "learnt the training images, or may have" in study("evaluate", "--split", "train", fails=True)
    assert_chance(study("tune"), "held_out_f1")
    assert_chance(study("thresholds") | {"f1": 0})
    assert abs(informedness(study("tune", "--concept", "finding0", "--sensitivity", "0.5"))) < 0.05

    study("import-features", study.table(alike_within_patients(40), [f"x{at}" for at in range(40)]))
    assert_chance(study("evaluate"))
    training = study("evaluate", "--split", "train")
    # Leaving one patient out tilts the others against it, so out-of-fold figures may fall below chance.
    assert training["f1"] <= training["baseline_f1"] and informedness(training) < 0.05 and training["macro_auc"] < 0.54
    study("train", "--detector", "ensemble", "--set", "runs=1,2,3")
    for run in study("runs")["runs"]:
        assert_chance(run | run["metrics"])
        assert run["record"]["f1"] <= run["baseline_f1"] + 0.01
    for pair in ("12", "41"):
        low, high = study("compare", *pair)["lead_interval"]
        assert low < 0 < high

    # The best threshold of every concept, dragged to by hand on the very images that judge it.
    with study.open() as project:
        run = project.runs.load("1")
        valid = np.flatnonzero(project.images.in_split("valid"))
        cells, thresholds = EvaluationSet.of(run.scores, project.truth(), valid), run.thresholds
        for concept in cells.rows:
            curves = ConceptCurves.of(cells, concept)
            thresholds = thresholds.moved(concept, 1 + int(np.nanargmax(curves.f1[1:-1])))
        project.runs.store_thresholds(run.record.run, thresholds)
    assert_chance(dragged := study("evaluate", "--run", "1") | {"f1": 0})
    with study.open() as project:
        project.runs.store_thresholds(run.record.run, replace(thresholds, by_eye=frozenset()))
    assert informedness(study("evaluate", "--run", "1")) > informedness(dragged) + 0.1

    study("tune", "--aim", "challenge", "--run", "2")
    tuned = study("tune", "--per-concept", "--validation-only", "--run", "2")
    assert tuned["valid_f1"] == tuned["held_out_f1"] == study("evaluate", "--run", "2")["f1"] < tuned["f1"]
    assert tuned["valid_f1"] <= tuned["baseline_f1"] + 0.01
    assert float(study("thresholds", "--run", "2")["sets"][-1]["F1"]) == pytest.approx(tuned["valid_f1"], abs=1e-4)


def test_a_screening_set_gets_useful_suggestions_and_no_flattering_recall(ccd, tmp_path, capsys):
    random = np.random.default_rng(0)
    present = np.column_stack([random.random(1500) < 0.05, np.arange(1500) < 5])
    values = np.column_stack([expit(1.4 * (random.normal(1.4 * present[:, 0])) - 3.9), 0.2 + 0.7 * random.random(1500)])
    study = Study(tmp_path, ccd, present)
    study.import_scores(values)
    report, is_test = study("evaluate", "--split", "test"), study.splits == "test"
    finding, rare = report["per_concept"].values()
    assert finding["sensitivity"] > 0.25 and finding["ppv"] > 0.2 and finding["specificity"] > 0.9
    assert rare["counts"]["fp"] < 20
    true, suggested = present[is_test, 0], values[is_test, 0].astype(np.float32) >= np.float32(finding["threshold"])
    assert [finding["counts"][name] for name in ("tn", "fp", "fn", "tp")] == list(
        reference.confusion_matrix(true, suggested).ravel()
    )
    assert finding["auc"] == pytest.approx(reference.roc_auc_score(true, values[is_test, 0]))
    assert finding["ap"] == pytest.approx(reference.average_precision_score(true, values[is_test, 0]))
    assert report["baseline_f1"] == pytest.approx((~present[is_test].any(axis=1)).mean())

    study("export", tmp_path / "out.csv")
    (tmp_path / "truth.csv").write_text(
        "ID,Concepts\n"
        + "\n".join(f"{study.ids[at]},{';'.join(compress(study.codes, present[at]))}" for at in np.flatnonzero(is_test))
    )
    assert ccd("score", tmp_path / "out.csv", tmp_path / "truth.csv")["f1"] == pytest.approx(report["f1"])

    required = study("tune", "--concept", "finding0", "--sensitivity", "0.7")
    assert all(word in required["remark"] for word in ("specificity", "PPV", "NPV"))

    (tmp_path / "t.csv").write_text("Concept,Threshold\n(global),1\n")
    study("thresholds", "--import", tmp_path / "t.csv")
    for aim in Aim:
        with study.open() as project:
            store_aim(project, aim)
        recall = study("evaluate")["recall"]
        assert recall > 0.9  # the documented mean over images, in which an empty image scores 1
        for command in ("evaluate", "runs", "thresholds"):
            cli.main([command, str(study.path)])
            text = capsys.readouterr().out
            assert "recall        0.9" not in text
            assert "0.000" in text


def test_f1_equals_the_score_of_the_submission_where_nothing_was_tuned(ccd, project, tmp_path, phantoms):
    for aim, rule in ((Aim.FINDINGS, "median"), (Aim.CHALLENGE, "best")):
        store_aim(project, aim)
        ccd("train", project.folder, "--detector", "cedd", "--set", "head=ridge", "--set", f"threshold={rule}")
        report = ccd("evaluate", project.folder)
        ccd("export", project.folder, tmp_path / "valid.csv", "--split", "valid")
        (truth,) = phantoms.rglob("*valid*.csv")
        assert report["f1"] == pytest.approx(ccd("score", tmp_path / "valid.csv", truth)["f1"])
        assert not report["cross_fitted"]
        assert bool(project.runs.load().thresholds.rules) == (aim is Aim.FINDINGS)


def test_changing_the_aim_keeps_what_a_person_set_and_other_runs_as_they_are(ccd, project):
    other, run = add_noisy_run(project), add_noisy_run(project)
    mine = run.thresholds.moved(0, 123).with_rules({1: Rule(off=True)})
    project.runs.store_thresholds(run.record.run, mine)
    assert aim_of(project) is Aim.CHALLENGE
    assert ccd("tune", project.folder, "--aim", "findings")["aim"] == aim_of(project) == Aim.FINDINGS
    findings = project.runs.load().thresholds
    assert findings.only_users().rules == mine.rules == findings.for_challenge().rules
    assert any(rule.tuned for rule in findings.rules.values())
    assert project.runs.load(other.record.run).thresholds == other.thresholds
    ccd("tune", project.folder, "--aim", "challenge")
    assert project.runs.load().thresholds == findings.for_challenge()


def test_thresholds_of_format_1_are_judged_held_out_too(project):
    run, truth = add_noisy_run(project), project.truth()
    valid = np.flatnonzero(project.images.in_split("valid"))
    fitted = propose(project, run, Aim.FINDINGS, Progress(), with_training=False).thresholds
    old = Thresholds.from_stored(json.loads(json.dumps(fitted.to_stored()[:3])))
    assert old == fitted
    result = evaluate(project, replace(run, thresholds=old), Split.VALID)
    assert result.is_cross_fitted
    assert result.f1 < measure_run(replace(run, thresholds=old), truth, valid).f1


def test_runs_are_ranked_by_a_paired_comparison(ccd, project):
    good, twin, poor = add_noisy_run(project), add_noisy_run(project), add_run(project, 0.9)
    assert run_to_end_on(project, ["1", "3"]) == run_to_end_on(project, ["3", "1"]) == good.record.run
    assert better_run(project, poor).clearly_better in (good.record.run, twin.record.run)
    assert better_run(project, good) is None
    same = compare_runs(project, "1", "2")
    assert (same.first, same.difference, same.differing) == (good.record.run, 0, [])
    assert same.interval[0] < 0 < same.interval[1]
    ensemble = "train", project.folder, "--detector", "ensemble", "--set", f"runs=1,{good.record.run}"
    assert "two different" in ccd(*ensemble, fails=True)


def test_labels_accepted_from_suggestions_may_be_tuned_on_but_judge_nothing(ccd, tmp_path):
    images = [f"valid/{at}.png" for at in range(30)] + ["train/a.png"]
    with make_project(tmp_path, images, {"train.csv": "id,labels\na,cyst;mass\n"}) as project:
        run = add_run(project, np.random.default_rng(0).random((31, 2)))
        valid = np.flatnonzero(project.images.in_split("valid")).tolist()
        for image in valid[2:]:
            project.decisions.record(sheet_of(project, image, "me", run).confirm(), "me")
        assert "accepted from suggestions" in ccd("evaluate", project.folder, fails=True)
        assert ccd("runs", project.folder)["runs"][0]["metrics"] is None
        tuned = ccd("tune", project.folder, "--validation-only")
        assert (tuned["images"], tuned["held_out_f1"], tuned["valid_f1"]) == (28, None, None)
        assert "28 images labelled from suggestions" in tuned["remark"]

        project.runs.store_thresholds(run.record.run, Thresholds(1000))
        for image in valid[:2]:
            project.decisions.record(sheet_of(project, image, "me", None).confirm(), "me")
        report = ccd("evaluate", project.folder)
        assert (report["images"], report["f1"], report["baseline_f1"]) == (2, 1, 1)
        assert report["interval"] == pytest.approx([0.025**0.5, 1])


def test_a_validation_images_labels_have_no_part_in_its_own_ensemble_score(ccd, project):
    add_noisy_run(project)
    add_run(project, np.random.default_rng(1).normal(0.2 + 0.4 * project.truth().present.toarray(), 0.2).clip(0, 1))
    image, scores = int(np.flatnonzero(project.images.in_split("valid"))[0]), []
    for _ in range(2):
        ccd("train", project.folder, "--detector", "ensemble", "--set", "runs=1,2")
        scores.append(np.array(project.runs.load().scores.values))
        decisions = tuple(Decision(concept, State.PRESENT) for concept in range(len(project.concepts)))
        project.decisions.record(Edit(image, decisions, True), "me")
    assert scores[0][image] == pytest.approx(scores[1][image], abs=1e-6)
    assert scores[0] != pytest.approx(scores[1], abs=1e-3)
