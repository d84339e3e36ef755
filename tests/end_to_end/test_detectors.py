import json
import zipfile

import numpy as np
import pytest

from ccd.models.catalogue import make_recipe, presets
from ccd.storage.project import Project
from tests.support import best_constant_f1

AUTOENCODER = ["size=16", "epochs=2", "head.batch_size=32", "head.epochs=20"]
QUICK = {
    "default": ["size=56"],
    "best": ["size=56", "features.1.size=70", "epochs=2"],
    "knn": ["size=56"],
    "finetune": ["size=56", "epochs=6", "rate=1e-3"],
    "cedd": ["epochs=40"],
    "cnn-a-256": ["size=32", "epochs=6", "batch_size=8"],
    "cnn-b-128": ["size=32", "epochs=6", "batch_size=8"],
    "cnn-b-64": ["size=32", "epochs=6", "batch_size=8"],
    "resnet19": ["size=16", "epochs=4", "batch_size=8"],
    "ae": AUTOENCODER,
    "aae": AUTOENCODER,
    "ae+aae": AUTOENCODER,
}


def sets(*changes):
    return [word for change in changes for word in ("--set", change)]


def assert_travels(ccd, project, phantoms, tmp_path):
    """Saved and applied to a folder with no labels, the current run gives the same scores and suggestions."""
    ccd("save-run", project.folder, tmp_path / "run.ccdrun", "--allow-image-features")
    ccd("new", tmp_path / "other", phantoms / "test")
    assert ccd("apply", tmp_path / "other", tmp_path / "run.ccdrun")["f1"] is None
    with Project(tmp_path / "other") as other:
        assert other.runs.load().scores.values == pytest.approx(project.runs.load().scores.values[:16], abs=0.02)
    assert ccd("features", tmp_path / "other", tmp_path / "features.npz")["images"] == 16
    with zipfile.ZipFile(tmp_path / "run.ccdrun") as archive:
        content = b"".join(map(archive.read, archive.namelist()))
    for private in ("synthetic_train", str(tmp_path.parent)):
        assert private.encode() not in content
        assert private.encode("utf-32-le") not in content


@pytest.mark.parametrize("name", QUICK)
def test_each_detector_beats_the_constant_answer_and_travels(ccd, project, phantoms, tiny_weights, tmp_path, name):
    backbone = [f"backbone={tiny_weights}"] if "size=56" in QUICK[name] else []
    trained = ccd("train", project.folder, "--detector", name, *sets(*QUICK[name], *backbone))
    assert trained["f1"] > best_constant_f1(project) + 0.1
    assert_travels(ccd, project, phantoms, tmp_path)


def test_those_are_all_the_detectors():
    assert presets().keys() - QUICK.keys() == {"vgg19", "ensemble", "findings"}  # each has a test of its own


@pytest.mark.parametrize("head", ["svm", "mlp"])
def test_fused_extractors_take_any_head(ccd, project, tiny_weights, tmp_path, head):
    changes = "features=pretrained+cedd", f"head={head}", f"backbone={tiny_weights}", "features.1.size=56", "epochs=40"
    assert ccd("train", project.folder, *sets(*changes))["f1"] > 0.7
    assert ccd("features", project.folder, tmp_path / "f.npz")["dimensions"] == 2 * 3 * 48 + 144


def test_an_ensemble_is_the_mean_of_its_runs_and_travels(ccd, project, phantoms, tmp_path):
    assert "needs two different finished runs" in ccd("train", project.folder, "--detector", "ensemble", fails=True)
    names = [ccd("train", project.folder, "--detector", "cedd", *sets(f"head={h}"))["run"] for h in ("ridge", "knn")]
    ccd("train", project.folder, "--detector", "ensemble", *sets(f"runs={','.join(names)}", "weighting=equal"))
    mean = np.mean([project.runs.load(name).scores.values for name in names], axis=0)
    assert project.runs.load().scores.values == pytest.approx(mean, abs=1e-6)
    assert "keeps a feature vector" in ccd("save-run", project.folder, tmp_path / "run.ccdrun", fails=True)
    assert_travels(ccd, project, phantoms, tmp_path)


def test_paper_gives_the_published_settings():
    cnn, fused, vgg = (make_recipe(name, {"seed": 3}, paper=True) for name in ("cnn-a-256", "ae+aae", "vgg19"))
    network = cnn.features[0]
    assert (network.optimiser, network.batch_size, network.rate, network.decay) == ("amsgrad", 32, 1e-4, 2e-5)
    assert (cnn.max_concepts, cnn.trim_to, cnn.seed) == (1100, 100, 3)
    assert {(part.epochs, part.rate, part.momentum, part.l1) for part in fused.features} == {(30, 1e-5, 0.5, 1e-6)}
    assert (fused.head.batch_size, fused.head.rate, fused.threshold, fused.auc_filter) == (128, 1e-5, "median", True)
    assert (vgg.head.optimiser, vgg.head.rate, vgg.head.l2, vgg.head.epochs, vgg.threshold) == (
        "sgd",
        1e-4,
        5e-4,
        150,
        0.5,
    )
    assert not make_recipe("cedd", paper=True).auc_filter


def test_the_cap_and_the_trim_go_by_frequency(ccd, project, tmp_path):
    changes = "head=ridge", "max_concepts=5", "trim_to=2", "threshold=0.001"
    ccd("train", project.folder, "--detector", "cedd", *sets(*changes))
    run, positives = project.runs.load(), project.truth().present[project.images.in_split("train")].sum(axis=0)
    assert sorted(positives[run.scores.concepts]) == sorted(positives)[-5:]
    suggested = run.suggestions(np.arange(16), len(project.concepts)).toarray() > 0
    for kept, scores in zip(suggested, run.scores.values, strict=False):
        assert sorted(positives[kept]) == sorted(positives[run.scores.concepts[scores >= 0.001]])[-2:]


def test_the_auc_filter_switches_off_what_validation_contradicts(ccd, project, tmp_path):
    features = project.truth().present.toarray().astype(float)
    valid = project.images.in_split("valid")
    features[valid, 6] = 1 - features[valid, 6]
    np.savez(tmp_path / "f.npz", ids=project.images.ids, features=features)
    ccd("import-features", project.folder, tmp_path / "f.npz", *sets("auc_filter=true"))
    assert project.runs.load().scores.concepts.tolist() == [at for at in range(12) if at != 6]


def test_imported_scores_are_a_run_like_any_other(ccd, project, tmp_path):
    truth, codes = project.truth().present.toarray(), [concept.code for concept in project.concepts]
    np.savez(tmp_path / "right.npz", ids=project.images.ids[::-1], concepts=codes, scores=truth[::-1] * 0.8 + 0.1)
    rows = [f"{image}.png;{codes[0]};0,9" for image in project.images.ids]
    (tmp_path / "wrong.csv").write_text("\n".join(["Image;Concept;Score", *rows]))
    right, wrong = (ccd("import-scores", project.folder, tmp_path / name) for name in ("right.npz", "wrong.csv"))
    assert right["f1"] == 1
    compared = ccd("compare", project.folder, right["run"], wrong["run"])
    assert compared["difference"] == pytest.approx(1 - wrong["f1"])
    assert 0 < compared["interval"][0] < compared["difference"] < compared["interval"][1]
    for name, row in (("t.csv", "1-imported,1.000,"), ("t.md", "| 1-imported | 1.000 |"), ("t.tex", "0.912--1.000 &")):
        ccd("runs", project.folder, "--out", tmp_path / name)
        assert row in (tmp_path / name).read_text()
    ccd("use", project.folder, right["run"])
    assert ccd("evaluate", project.folder)["f1"] == 1
    np.savez(tmp_path / "logits.npz", ids=project.images.ids, concepts=codes, scores=truth * 6.0 - 3)
    assert "sigmoid" in ccd("import-scores", project.folder, tmp_path / "logits.npz", fails=True)


@pytest.mark.parametrize(
    ("name", "content"),
    [("../outside.json", "{}"), ("extra.py", ""), ("backbone-0/config.json", json.dumps({"registered_name": "x"}))],
)
def test_a_runs_file_with_anything_but_numbers_and_settings_is_refused(ccd, project, tmp_path, name, content):
    ccd("train", project.folder, "--detector", "cedd", *sets("head=ridge"))
    ccd("save-run", project.folder, tmp_path / "run.ccdrun", "--allow-image-features")
    with zipfile.ZipFile(tmp_path / "run.ccdrun", "a") as archive:
        archive.writestr(name, content)
    assert "will not load" in ccd("apply", project.folder, tmp_path / "run.ccdrun", fails=True)
    assert len(project.runs.records()) == 1
