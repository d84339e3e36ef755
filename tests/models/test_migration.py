"""format-1-networks.zip is never made again. CCD 0.1.0 wrote its run, an ensemble of a frozen and a fine-tuned
encoder with tiny random weights, and its scores for the four images."""

import json
import zipfile
from pathlib import Path

import numpy as np
import pytest

from ccd.base.errors import UserError
from ccd.base.progress import Progress
from ccd.imaging.loading import file_digest
from ccd.models.catalogue import make_recipe
from ccd.models.context import ModelContext
from ccd.models.detector import load_detector
from ccd.models.extractors import pretrained
from ccd.models.migration import extractor_state_of_format_1
from ccd.models.saved_head import MANIFEST


@pytest.fixture
def folder(tmp_path):
    with zipfile.ZipFile(Path(__file__).with_name("format-1-networks.zip")) as archive:
        archive.extractall(tmp_path)
    with zipfile.ZipFile(tmp_path / "run.ccdrun") as archive:
        archive.extractall(tmp_path / "detector")
    return tmp_path


def test_a_run_of_format_1_goes_on_in_floats_with_the_same_scores(folder, monkeypatch):
    monkeypatch.setattr(pretrained, "_FEWEST_BYTES_FOR_INT8", 0)
    monkeypatch.setattr(pretrained, "prefers_int8", lambda: True)
    monkeypatch.setattr(pretrained, "quantised", lambda *arguments: pytest.fail("it must not be converted"))
    names = [f"{number}.png" for number in range(4)]
    digests = [file_digest(folder / "images" / name) for name in names]
    context = ModelContext(folder / "images", names, digests, folder / "cache", Progress(), 0)
    ensemble = load_detector(folder / "detector", Progress())
    expected = np.load(folder / "scores.npy")
    # Its frozen encoder ran in bfloat16, which this processor may lack.
    assert ensemble.read(context).score(np.arange(4)) == pytest.approx(expected, abs=0.02)

    for at, member in enumerate(ensemble.members):
        member.save(folder / f"again-{at}")
        assert json.loads((folder / f"again-{at}" / MANIFEST).read_bytes())["format"] == 2
    with np.load(folder / "again-1" / "extractor-0.npz") as arrays:
        assert {"extractor.encoder.0", "extractor.output.kernel", "extractor.arithmetic"} < set(arrays)


def test_imported_features_of_format_1_get_their_names():
    settings = make_recipe(changes={"features": "imported"}).features[0]
    assert extractor_state_of_format_1(settings, {"arr_1": "b", "arr_0": "a"}) == {"values": "a", "rows": "b"}


def test_a_newer_format_is_named(folder):
    (folder / "detector" / MANIFEST).write_text(json.dumps({"format": 3}))
    with pytest.raises(UserError, match="newer CCD"):
        load_detector(folder / "detector", Progress())
