"""The findings head, on made-up rows in which a concept is planted in one patch or in all of them."""

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from ccd.base.progress import Progress
from ccd.models.findings.examples import FOLDS, Examples, Mark, assign_folds
from ccd.models.findings.fitting import fit_findings
from ccd.models.findings.head import FindingsHead
from ccd.models.findings.online import update
from ccd.models.findings.patches import PATCHES, VIEWS
from ccd.models.findings.rows import COMPONENTS, pack
from ccd.models.findings.scorers import Bags, Scorers
from ccd.models.stored import from_arrays, to_arrays

GRID = np.array([16, 25])
CELLS = np.stack([np.indices(GRID).reshape(2, -1).T] * VIEWS)
SPOT, EVERYWHERE, RARE = range(3)
TRAIN, NEW = np.arange(60), np.arange(60, 120)


class Planted:
    def __init__(self, contrast, seed=0):
        random = np.random.default_rng(seed)
        images = np.arange(120)
        self.targets = np.column_stack([images % 3 == 0, images % 2, images == 7]).astype(np.int8)
        self.marks, rows = [], []
        for image in images.tolist():
            components = 0.3 * random.standard_normal((VIEWS, PATCHES, COMPONENTS), np.float32)
            components[..., 1] += self.targets[image, EVERYWHERE]
            if self.targets[image, SPOT]:
                row, column = random.integers(GRID - 1)
                components[:, row * GRID[1] + column, 2:12] += contrast
                self.marks.append(Mark(image, SPOT, (column + 0.75) / GRID[1], (row + 0.75) / GRID[0]))
            rows.append(pack(components, CELLS, GRID))
        self.values = np.stack(rows)

    def take(self, images):
        return self.values[images]

    def examples(self, images=TRAIN, marked=True):
        return Examples(images, self.targets[images], images, self.marks if marked else ())

    def auc(self, head, concept=SPOT):
        return roc_auc_score(self.targets[NEW, concept], head.score(self, NEW, undecided(NEW))[:, concept])


def undecided(images, concepts=3):
    return np.full((len(images), concepts), 0.4)


def fit(rows, examples, whole=None):
    whole = undecided(examples.images, examples.targets.shape[1]) if whole is None else whole
    return fit_findings(rows, examples, whole, 0, Progress())


@pytest.fixture(scope="module")
def faint():
    return Planted(contrast=0.9)


@pytest.fixture(scope="module")
def fitted(faint):
    return fit(faint, faint.examples())


def test_marks_teach_a_faint_finding_and_its_place(faint, fitted):
    head, out_of_fold = fitted
    assert faint.auc(head) > 0.95
    assert roc_auc_score(faint.targets[TRAIN, SPOT], out_of_fold[:, SPOT]) > 0.9
    for mark in faint.marks[-10:]:
        evidence = head.evidence(faint.values[mark.image], SPOT)
        left, top, width, height = evidence.box
        assert evidence.focal and left < mark.x < left + width and top < mark.y < top + height
        assert evidence.peak == pytest.approx((mark.x, mark.y), abs=0.03)
        assert evidence.map.shape == (32, 50) and 0 <= evidence.map.min() < evidence.strength == evidence.map.max() <= 1


def test_labels_alone_tell_a_focal_concept_from_a_diffuse_one():
    clear = Planted(contrast=4)
    head, _ = fit(clear, clear.examples(marked=False))
    assert min(clear.auc(head), clear.auc(head, EVERYWHERE)) > 0.95
    assert [head.evidence(clear.values[63], concept).focal for concept in (SPOT, EVERYWHERE)] == [True, False]


def test_a_rare_concept_keeps_its_whole_image_scores(faint, fitted):
    head, out_of_fold = fitted
    assert head.evidence(faint.values[7], RARE) is None
    assert out_of_fold[:, RARE] == pytest.approx(0.4)
    assert head.score(faint, NEW, undecided(NEW))[:, RARE] == pytest.approx(0.4)


def test_random_labels_score_at_chance_though_each_patient_has_two_like_images(faint):
    patients = np.arange(120).repeat(2)
    labels = (np.random.default_rng(1).random((120, 2)) < 0.3).astype(np.int8)[patients]
    marks = [Mark(image, 0, 0.5, 0.5) for image in range(120)]
    head, out_of_fold = fit(faint, Examples(patients, labels, patients, marks))
    assert roc_auc_score(labels, out_of_fold) == pytest.approx(0.5, abs=0.1)
    assert out_of_fold.mean() == pytest.approx(labels.mean(), abs=0.03)
    seen, _ = head.patches(Bags.of(faint.take(np.arange(120))), head.concepts, None)
    assert roc_auc_score(labels[::2], seen) > 0.8


def test_unknown_labels_are_not_negatives_and_a_good_whole_image_head_loses_nothing(faint):
    random = np.random.default_rng(2)
    truth = (random.random((120, 1)) < 0.5).astype(np.int8)
    targets = np.where(np.arange(120)[:, None] < 60, truth, -1).astype(np.int8)
    whole = np.where(truth, 0.95, 0.05)
    _, out_of_fold = fit(faint, Examples(np.arange(120), targets, np.arange(120)), whole)
    assert np.abs(out_of_fold - truth).max() < 0.15


def test_a_stored_head_and_a_second_fit_score_alike(faint, fitted):
    expected = fitted[0].score(faint, NEW, undecided(NEW))
    for head in from_arrays(FindingsHead, to_arrays(fitted[0])), fit(faint, faint.examples())[0]:
        assert np.array_equal(head.score(faint, NEW, undecided(NEW)), expected)


def test_folds_keep_groups_whole_and_share_out_a_rare_concept():
    groups = np.random.default_rng(0).permutation(np.arange(100).repeat(3))
    targets = np.column_stack([groups % 2, groups < FOLDS]).astype(np.int8)
    folds = assign_folds(Examples(np.arange(300), targets, groups), 0)
    assert len(set(zip(groups, folds, strict=True))) == 100
    assert set(folds[groups < FOLDS]) == set(range(FOLDS))


def test_a_few_clicks_help_where_their_labels_alone_do_not(faint):
    few = np.arange(15)
    empty = FindingsHead.empty()
    assert update(empty, faint, faint.examples(few, marked=False), few, 0) is empty
    assert faint.auc(update(empty, faint, faint.examples(few), few, 0)) > 0.9

    unmarked, _ = fit(faint, faint.examples(np.arange(30), marked=False))
    before = faint.auc(unmarked)
    clicked = update(unmarked, faint, faint.examples(np.arange(45)), np.arange(30, 45), 0)
    assert faint.auc(clicked) > max(0.9, before + 0.1)
    assert faint.auc(unmarked) == before
    assert faint.auc(clicked, EVERYWHERE) == faint.auc(unmarked, EVERYWHERE)


def test_gradients_match_finite_differences(faint):
    random = np.random.default_rng(0)
    scorers = Scorers(*(0.2 * random.standard_normal(array.shape) for array in Scorers.start(2, 3, random).arrays))
    bags = Bags.of(faint.values[:2])
    outputs, by_logit = scorers(bags), random.standard_normal((2, 2 * VIEWS))
    every_patch = np.zeros(len(bags.steps))
    gradients = scorers.gradients(bags, outputs, by_logit, 0 * outputs.attention, 1e15, every_patch)
    for array, gradient in zip(scorers.arrays, gradients, strict=True):
        nudge = 1e-7 * random.standard_normal(array.shape)
        array += nudge
        change = ((scorers(bags).logits - outputs.logits) * by_logit).sum()
        array -= nudge
        assert change == pytest.approx((gradient * nudge).sum(), rel=1e-2)


def test_a_common_concept_also_gets_a_hidden_layer(faint, monkeypatch):
    monkeypatch.setattr("ccd.models.findings.fitting._FEWEST_FOR_DEEP", 20)
    head, _ = fit(faint, Examples(TRAIN, faint.targets[TRAIN, :1], TRAIN, faint.marks))
    assert head.patches.deep.concepts.tolist() == [SPOT]
    assert head.patches.deep.shares + head.patches.linear.shares == pytest.approx(1)
    assert faint.auc(head) > 0.95
