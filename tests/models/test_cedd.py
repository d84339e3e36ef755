import csv

import numpy as np
import pytest

from ccd.models.cedd import cedd_histogram, quantised_cedd
from tests.support import SHARED, needs_shared

STRIPES = np.broadcast_to((np.arange(240) // 3 % 2 * 255).astype(np.uint8)[None, :, None], (240, 240, 3))


def plain(*colour):
    return np.full((240, 240, 3), colour, np.uint8)


@pytest.mark.parametrize(
    ("pixels", "bins"),
    [
        (plain(0), {2: 7}),
        (plain(255), {0: 7}),
        (plain(128), {1: 7}),
        (plain(200), {0: 7, 1: 7}),
        (plain(255, 0, 0), {4: 7}),
        (plain(0, 0, 255), {19: 7}),
        (plain(0, 100, 0), {13: 5, 14: 7}),
        (STRIPES.copy(), {73: 7}),
        (STRIPES.transpose(1, 0, 2).copy(), {49: 7}),
    ],
)
def test_the_references_bins(pixels, bins):
    assert {at: value for at, value in enumerate(quantised_cedd(pixels).tolist()) if value} == bins


@pytest.mark.parametrize("shape", [(2, 2), (2, 300), (39, 41), (81, 79)])
def test_any_size_gives_finite_bins(shape):
    histogram = cedd_histogram(np.random.default_rng(0).integers(0, 256, (*shape, 3), np.uint8))
    assert histogram.sum() == pytest.approx(1)


@needs_shared
def test_the_command_writes_lires_bins_for_real_images(ccd, tmp_path):
    with (SHARED / "cedd_expected.csv").open() as file:
        expected = {name: list(map(int, bins.split())) for name, bins in list(csv.reader(file))[1:]}
    ccd("new", tmp_path / "project", SHARED / "vqamed" / "valid")
    ccd("features", tmp_path / "project", tmp_path / "f.npz", "--detector", "cedd")
    with np.load(tmp_path / "f.npz") as arrays:
        found = dict(zip(arrays["ids"], arrays["features"].tolist(), strict=True))
    assert np.mean([found[name] == bins for name, bins in expected.items()]) >= 0.95
