from dataclasses import replace

import numpy as np
import pytest
from scipy.sparse import csr_array
from scipy.special import expit

from ccd.analysis.audit.label_errors import rank_suspects
from ccd.domain.scores import Scores
from tests.support import truth_of


def listed(truth, values):
    images = np.arange(len(values))
    suspects = rank_suspects(Scores(values.astype(np.float32), images, np.arange(values.shape[1])), truth, images)
    return {(each.image, each.concept, each.is_labelled) for each in suspects if each.is_likely}


def detected(random, concepts, separation, prevalence=0.3, images=2000):
    """True labels, and the exact probabilities of a detector whose evidence is this many deviations apart."""
    true = random.random((images, concepts)) < prevalence
    evidence = random.normal(separation * (true - 0.5))
    return true, expit(separation * evidence + np.log(prevalence / (1 - prevalence)))


@pytest.mark.parametrize("concepts", [1, 3, 30])
@pytest.mark.parametrize("rate", [0.02, 0.05, 0.15])
def test_omissions_are_listed_though_they_have_lowered_every_score(concepts, rate):
    random = np.random.default_rng(concepts)
    true, chances = detected(random, concepts, 5)
    omitted = true[:, 0] & (random.random(len(true)) < rate)
    true[omitted, 0] = False
    chances[:, 0] *= 1 - rate
    found = {
        image for image, concept, is_labelled in listed(truth_of(true), chances) if concept == 0 and not is_labelled
    }
    hits = omitted[list(found)].sum()
    assert hits >= 0.85 * omitted.sum() and hits >= 0.5 * len(found)


def test_an_omission_is_listed_when_the_labels_that_imply_it_were_left_out_too():
    random = np.random.default_rng(0)
    true, chances = detected(random, 4, 5)
    omitted = true[:, 0] & (random.random(len(true)) < 0.05)
    true[omitted, 0] = False
    true[:, 1] = true[:, 0] & (random.random(len(true)) < 0.7)
    chances[:, :2] = chances[:, :1] * [0.95, 0.95 * 0.7]
    found = listed(truth_of(true), chances)
    assert np.mean([(image, 0, False) in found for image in np.flatnonzero(omitted)]) >= 0.85


def test_false_labels_are_listed():
    random = np.random.default_rng(0)
    true, chances = detected(random, 5, 5)
    added = np.flatnonzero(~true[:, 2])[:40]
    true[added, 2] = True
    found = listed(truth_of(true), 0.03 * (np.arange(5) == 2) * (1 - chances) + chances)
    assert sum((image, 2, True) in found for image in added) >= 36 and len(found) < 80


@pytest.mark.parametrize("separation", [0, 1, 2, 3, 5])
@pytest.mark.parametrize(("concepts", "prevalence"), [(1, 0.5), (2, 0.95), (9, 0.2), (200, 0.02)])
def test_a_clean_set_is_not_flooded_however_good_the_detector(separation, concepts, prevalence):
    true, chances = detected(np.random.default_rng(0), concepts, separation, prevalence)
    assert len(listed(truth_of(true), chances)) <= 0.03 * len(true)


def test_unsure_and_unknown_cells_are_never_errors_but_known_cells_of_those_images_are():
    true, chances = detected(np.random.default_rng(0), 3, 6)
    sure = np.flatnonzero((chances[:, :2] > 0.999).all(axis=1))
    unsure, unknown, denied = sure[:5], sure[5:10], sure[10:15]
    true[sure[:15], 0] = False
    doubts, absent, complete = np.zeros_like(true), np.zeros_like(true), np.ones(len(true), bool)
    doubts[unsure, 0] = absent[denied, 0] = True
    complete[sure[5:15]] = False
    truth = replace(truth_of(true), unsure=csr_array(doubts), absent=csr_array(absent), complete=complete)
    found = listed(truth, chances)
    assert not {image for image, _, _ in found} & {*unsure, *unknown}
    assert {(image, 0, False) for image in denied} <= found


@pytest.mark.parametrize("score", [0, 0.5, 1])
@pytest.mark.parametrize("label", [False, True])
@pytest.mark.parametrize("images", [1, 6])
def test_hardly_any_data_gives_finite_odds(score, label, images):
    rows = np.arange(images)
    scores = Scores(np.full((images, 2), score, np.float32), rows, np.arange(2))
    suspects = rank_suspects(scores, truth_of(np.full((images, 2), label)), rows)
    assert len(suspects) == (images if label or score else 0)
    assert np.isfinite([each.odds for each in suspects]).all()
