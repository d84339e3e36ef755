import numpy as np
import pytest
from PIL import Image

from ccd.base.errors import UserError
from ccd.base.progress import Progress
from ccd.models.findings.encoder import PatchEncoder, network_inputs
from ccd.models.findings.patches import PATCHES, VIEWS, Patches, centres, cut_patches
from ccd.models.findings.rows import ROW_BYTES, unpack
from ccd.models.weights import weights_in


def noise(height, width, *channels):
    return np.random.default_rng(0).integers(60, 256, (height, width, *channels), np.uint8)


def covers(patches, x, y):
    return (np.abs(centres(patches.cells, patches.grid) - (y, x)) * patches.grid <= 0.5).all(axis=2).any(axis=1).all()


def test_patches_go_to_a_limb_at_a_finer_grid():
    pixels = np.full((400, 300), 20, np.uint8)
    pixels[:, 200:260] = noise(400, 60)
    limb, full = (cut_patches(Image.fromarray(values), 14) for values in (pixels, noise(400, 300)))
    assert all(covers(limb, x / 300, y) for x in (204, 230, 256) for y in (0.03, 0.5, 0.97))
    assert not covers(limb, 0.3, 0.5)
    assert limb.grid.min() > 1.9 * full.grid.min()
    assert limb.grid[0] / limb.grid[1] == pytest.approx(4 / 3, rel=0.05)


def test_a_flat_dark_lung_inside_the_body_is_kept():
    pixels = np.zeros((400, 400), np.uint8)
    pixels[20:, 40:360] = noise(380, 320)
    pixels[80:300, 70:180] = 0
    patches = cut_patches(Image.fromarray(pixels), 14)
    assert all(covers(patches, x / 400, y / 400) for x in (80, 125, 170) for y in (90, 190, 290))


def test_both_views_show_a_spot_where_they_say_that_they_are():
    pixels = noise(280, 280) // 8 + 100
    pixels[73:77, 199:203] = 255
    patches = cut_patches(Image.fromarray(pixels), 14)
    for view, places in enumerate(centres(patches.cells, patches.grid)):
        patch, down, across = np.argwhere(patches.pixels[view, ..., 0] == patches.pixels[view].max())[0]
        within = np.array([down + 0.5, 13.5 - across if view else across + 0.5]) / 14 - 0.5
        assert 280 * (places[patch] + within / patches.grid) == pytest.approx((75, 201), abs=3)


@pytest.mark.parametrize("shape", [(1, 1), (1, 3000), (3000, 2), (9, 700, 3), (1500, 1200, 3)])
@pytest.mark.parametrize("is_blank", [False, True])
def test_any_picture_gives_distinct_patches_on_a_grid_that_fits_a_row(shape, is_blank):
    patches = cut_patches(Image.fromarray(noise(*shape) * (not is_blank)), 14)
    assert patches.pixels.shape == (VIEWS, PATCHES, 14, 14, 3)
    assert all(len(np.unique(cells, axis=0)) == PATCHES for cells in patches.cells)
    assert (patches.cells < patches.grid).all() and patches.grid.max() < 256


def test_loose_patches_get_the_tokens_that_the_backbone_gives_a_whole_image(tiny_weights):
    from ccd.models.findings.network import patch_network
    from ccd.models.networks.backbones import load_backbone

    side, weights = 37, weights_in(tiny_weights)
    picture, cells = (
        noise(14 * side, 14 * side, 3),
        np.random.default_rng(0).permutation(np.argwhere(np.ones((side,) * 2))),
    )
    cut = picture.reshape(side, 14, side, 14, 3)[cells[:, 0], :, cells[:, 1]]
    inputs = network_inputs(Patches(np.stack([cut] * VIEWS), np.stack([cells] * VIEWS), np.array([side, side])))
    found = patch_network(weights, 14, side, len(cells)).predict_on_batch(inputs)[0, :, -48:]

    backbone, preprocessing = load_backbone(weights, 14 * side)
    tokens = backbone.predict_on_batch({"images": preprocessing(picture[None])})[0, 1 + cells @ (side, 1)]
    assert found == pytest.approx((tokens - tokens.mean(1, keepdims=True)) / tokens.std(1, keepdims=True), abs=0.01)


def test_rows_do_not_depend_on_their_company(tiny_weights):
    encoder = PatchEncoder.load(weights_in(tiny_weights), Progress(), int8=False)
    pictures = [Image.fromarray(noise(90, 200)), Image.fromarray(noise(300, 200, 3))]
    projection = encoder.fit_projection(pictures)
    rows = encoder.rows(pictures, projection)
    assert rows.shape == (2, ROW_BYTES) and rows.dtype == np.int8 and ROW_BYTES < 151_000
    assert np.array_equal(rows[1:], encoder.rows(pictures[1:], projection))
    steps, cells, grids = unpack(rows)
    assert steps[..., :96].std() == pytest.approx(10, rel=0.1)
    assert np.array_equal(cells[0], cut_patches(pictures[0], 14).cells) and grids[0, 1] > 2 * grids[0, 0]


def test_another_kind_of_model_is_refused_by_name(tmp_path):
    (tmp_path / "config.json").write_text('{"model_type": "resnet"}')
    with pytest.raises(UserError, match="needs a DINOv2"):
        PatchEncoder.load(weights_in(tmp_path), Progress(), int8=False)
