import numpy as np

from ccd.domain.aim import Aim
from ccd.services.review.live import _most_informative, learn
from ccd.storage.cache import CachedRows
from tests.support import truth_of

RANDOM = np.random.default_rng(0)
KINDS = np.arange(120) % 3
VECTORS = CachedRows((np.eye(3, 12)[KINDS] + RANDOM.normal(0, 0.1, (120, 12))).astype(np.float32), np.arange(120))
PRESENT, IS_TRAINING = np.eye(3, dtype=bool)[KINDS], np.arange(120) < 90


def learnt(truth):
    return learn(VECTORS, truth, IS_TRAINING, np.arange(120), np.array([], int), Aim.CHALLENGE)


def test_the_queue_begins_with_one_of_each_kind_and_suggestions_with_a_handful():
    first = learnt(truth_of(PRESENT & False, complete=np.zeros(120, bool)))
    assert first.run is None
    assert sorted(KINDS[first.queue[:3]]) == [0, 1, 2]
    complete = np.isin(np.arange(120), first.queue[:6])
    second = learnt(truth_of(PRESENT & complete[:, None], complete=complete))
    assert ((second.run.suggestions(np.arange(120), 3).toarray() > 0) == PRESENT).all()
    assert IS_TRAINING[second.queue].all() and not complete[second.queue].any()


def test_undecided_is_not_absent_and_other_splits_teach_nothing():
    complete = np.arange(120) < 6
    known = PRESENT & complete[:, None]
    plain = learnt(truth_of(known, complete=complete)).run.scores.values
    partial = np.zeros_like(PRESENT)
    partial[6:90, 0] = True
    with_partial = learnt(truth_of(known | (partial & PRESENT), absent=partial & ~PRESENT, complete=complete))
    assert np.allclose(with_partial.run.scores.values[:, 1:], plain[:, 1:], atol=1e-5)
    assert not np.allclose(with_partial.run.scores.values[:, 0], plain[:, 0], atol=1e-2)
    contrary = known | (~PRESENT & ~IS_TRAINING[:, None])
    assert (learnt(truth_of(contrary, complete=complete | ~IS_TRAINING)).run.scores.values == plain).all()


def test_the_queue_is_the_greedy_choice():
    whitened, doubt = RANDOM.standard_normal((30, 8), np.float32), RANDOM.random(30)
    covariance, expected = (whitened @ whitened.T).astype(float), []
    for _ in range(5):
        worth = doubt * (np.square(covariance) @ doubt) / (1 + covariance.diagonal())
        worth[expected] = -1
        expected.append(best := worth.argmax())
        covariance -= np.outer(covariance[best], covariance[best]) / (1 + covariance[best, best])
    assert _most_informative(whitened, doubt)[:5] == expected
