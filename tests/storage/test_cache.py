import numpy as np
import pytest

from ccd.base.errors import UserError
from ccd.base.progress import Notice, Progress
from ccd.models.inference import BatchRunner
from ccd.storage.cache import ArrayCache

DIGESTS = [letter * 32 for letter in "abca"] + [None]


class Computation:
    def __init__(self, fail_at=None):
        self.asked, self.fail_at = [], fail_at

    def __call__(self, places):
        for place in places:
            if place == self.fail_at:
                raise KeyboardInterrupt
            self.asked.append(DIGESTS[place][0])
            yield [place], np.full((1, 2), ord(DIGESTS[place][0]), np.float16)


def test_an_interrupted_run_repeats_nothing_and_a_torn_row_is_dropped(tmp_path):
    first, second = Computation(fail_at=3), Computation()
    with pytest.raises(KeyboardInterrupt):
        ArrayCache(tmp_path, {"kind": "k"}).fetch(DIGESTS, first)
    with next(tmp_path.glob("*/values")).open("ab") as file:
        file.write(b"torn!")
    cached = ArrayCache(tmp_path, {"kind": "k"}).fetch(DIGESTS, second)
    assert (first.asked, second.asked) == (["b", "c"], ["a"])
    assert cached.take(np.arange(4))[:, 0].tolist() == [97, 98, 99, 97]
    assert cached.rows[4] == -1


def test_other_settings_share_nothing(tmp_path):
    computation = Computation()
    for size in (1, 2, 1):
        ArrayCache(tmp_path, {"kind": "k", "size": size}).fetch(DIGESTS, computation)
    assert len(computation.asked) == 6


class Cramped:
    def __init__(self, room):
        self.room = room

    def predict_on_batch(self, batch):
        if len(batch) > self.room:
            raise RuntimeError("RESOURCE_EXHAUSTED: Out of memory while trying to allocate")
        return batch * 2


def test_lack_of_memory_halves_the_batch_and_says_so():
    events = []
    assert BatchRunner(Cramped(4), 8, Progress(events.append))(np.arange(7)).tolist() == list(range(0, 14, 2))
    assert events == [Notice("Memory ran out with batches of 8, so the work goes on with 4.")]
    with pytest.raises(UserError, match="even for one image"):
        BatchRunner(Cramped(0), 2, Progress())(np.arange(3))
