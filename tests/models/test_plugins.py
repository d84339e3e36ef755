import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from ccd.models.catalogue import make_recipe, presets
from ccd.models.registry import plugin_problems
from tests.models.plugins import example_site, use_plugins  # noqa: F401
from tests.support import best_constant_f1

EXAMPLE = (Path(__file__).with_name("example_plugin") / "ccd_thumbnail.py").read_text("utf-8")
BOTH = "--set", "features=thumbnail", "--set", "head=balanced"


@pytest.fixture
def install(use_plugins, tmp_path):  # noqa: F811
    """Installs a module's source as a plug-in, as pip would."""

    def run(source):
        info = tmp_path / "site" / "ccd_variant-1.dist-info"
        info.mkdir(parents=True)
        (info / "METADATA").write_text("Name: ccd-variant\nVersion: 1\n")
        (info / "entry_points.txt").write_text("[ccd.plugins]\nvariant = ccd_variant\n")
        (info.parent / "ccd_variant.py").write_text(source, "utf-8")
        use_plugins(info.parent)

    return run


def test_an_installed_package_is_listed_trained_saved_and_missed(ccd, project, example_site, use_plugins, tmp_path):  # noqa: F811
    use_plugins(example_site)
    assert {"thumbnail", "default-balanced"} < ccd("detectors").keys()
    assert list(presets())[-1] == "ensemble"
    trained = ccd("train", project.folder, *BOTH, "--set", "side=10", "--set", "c=5")
    assert trained["run"] == "1-default-thumbnail-balanced"
    assert trained["f1"] > best_constant_f1(project) + 0.1
    assert ccd("features", project.folder, tmp_path / "f.npz")["dimensions"] == 100
    ccd("save-run", project.folder, tmp_path / "run.ccdrun")
    applied = ccd("apply", project.folder, tmp_path / "run.ccdrun")["run"]
    scores = [np.array(project.runs.load(run).scores.values) for run in (trained["run"], applied)]
    assert scores[0] == pytest.approx(scores[1])

    use_plugins(None)
    missing = 'ccd: The extractor "thumbnail" is not installed. Install the plug-in that provides it.'
    assert ccd("apply", project.folder, tmp_path / "run.ccdrun", fails=True) == missing
    assert ccd("features", project.folder, tmp_path / "f.npz", fails=True) == missing
    assert ccd("evaluate", project.folder, "--run", trained["run"])["f1"] > 0.5


def test_listing_everything_loads_no_heavy_library(example_site, use_plugins):  # noqa: F811
    use_plugins(example_site)
    script = (
        "import sys, ccd_gui.workspaces.detectors.workspace as space\n"
        "assert 'thumbnail' in [space.make_recipe(name).name for name in space.presets()]\n"
        "print(*{'keras', 'tensorflow', 'numba', 'sklearn', 'openvino', 'nncf'} & sys.modules.keys())"
    )
    assert not subprocess.run([sys.executable, "-c", script], check=True, capture_output=True).stdout.strip()


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("class BalancedSettings", "import absent_library\nclass BalancedSettings", "No module named 'absent_library'"),
        ('"balanced"] = "balanced"', '"ridge"] = "ridge"', 'there is already a head "ridge"'),
        ("def score(", "def scores(", "Balanced lacks score"),
        ("Field(12, ", "Field(", "side Field required"),
    ],
)
def test_a_plugin_that_cannot_load_is_named_and_spoils_nothing(ccd, project, install, old, new, cause):
    install(EXAMPLE.replace(old, new))
    assert cause in plugin_problems()["variant"]
    assert "thumbnail" not in ccd("detectors")
    assert plugin_problems()["variant"] in ccd("train", project.folder, *BOTH, fails=True)
    assert make_recipe().head.out_of_fold


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        (".ravel() / 255", ".flat() / 255", 'extractor "thumbnail" failed (TypeError'),
        (".ravel() / 255", "", "must return a vector"),
        ("(1 + np.tanh(", "(5 + np.tanh(", "must return probabilities"),
        ("keeps_image_features = False", "out_of_fold = True", "out_of_fold must have the shape"),
        ("cls(weights, biases)", "cls(weights, biases.astype(object) + 0)", 'head "balanced" failed'),
    ],
)
def test_a_plugin_that_fails_at_work_is_named(ccd, project, install, old, new, words):
    install(EXAMPLE.replace(old, new))
    assert words in ccd("train", project.folder, *BOTH, fails=True)
    assert not project.runs.records()


def test_a_head_can_read_patches_from_a_second_cache(ccd, project, install):
    patches = """
    def embed_patches(self, context):
        return context.cache.fetch({"kind": "patches"}, lambda ids: [(ids, np.full((len(ids), 4, 3), 0.25))])

    def describe("""
    from_patches = """
    def score_images(self, features, images):
        return np.tile(features.patches[0].take(images).mean(axis=(1, 2))[:, None], len(self.biases))

    def score("""
    source = EXAMPLE.replace("\n    def describe(", patches).replace("\n    def score(", from_patches)
    source = source.replace("keeps_image_features = False", "reads_patches = True")
    install(source.replace('    kind: Literal["thumbnail"]', '    has_patches = True\n    kind: Literal["thumbnail"]'))
    assert "needs an extractor that gives patches" in ccd("detectors", "cedd", "--set", "head=balanced", fails=True)
    ccd("train", project.folder, *BOTH)
    assert (project.runs.load().scores.values == 0.25).all()
