import numpy as np

from ccd.domain.groups import with_copies
from ccd.imaging.copies import first_copies


def flipped(bits, count, random):
    return bits ^ random.permuted(np.broadcast_to(np.arange(576) < count, bits.shape), axis=-1)


def linked(*bits):
    return first_copies(np.packbits(np.concatenate(bits), axis=1))


def test_copies_are_linked_up_to_the_limit_and_others_are_not():
    random = np.random.default_rng(0)
    bits = random.random((500, 576)) < 0.5
    assert linked(bits, flipped(bits, 30, random)).tolist() == [*range(500)] * 2
    assert (linked(bits, flipped(bits, 46, random))[500:] == np.arange(500)).mean() > 0.98
    assert linked(bits, flipped(bits, 47, random)).tolist() == [*range(1000)]


def test_empty_pictures_and_long_chains_are_not_one_group_but_keep_their_copies():
    assert linked(np.zeros((3, 576), bool)).tolist() == [0, 1, 2]
    random = np.random.default_rng(1)
    chain = [random.random(576) < 0.5]
    for _ in range(99):
        chain.append(flipped(chain[-1], 30, random))
    assert linked(chain, flipped(np.array(chain), 4, random)).tolist() == [*range(100)] * 2


def test_a_picture_joins_two_patients_but_a_blank_slice_does_not_join_them_all():
    groups = np.arange(40) // 2 * 2
    blanks, copies = np.where(np.arange(40) % 2, 1, np.arange(40)), np.arange(40)
    copies[2] = 0
    assert with_copies(groups, blanks, copies).tolist() == [0, 0, 0, 0, *groups[4:]]
