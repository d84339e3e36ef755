from dataclasses import astuple

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from ccd.domain.hold_out import SplitInputs, assign_splits

image = st.tuples(st.integers(0, 24), st.sampled_from(["", "", "", "train", "train", "test"]), st.integers(0, 3))
images = st.lists(image, min_size=1, max_size=90)


def inputs_of(rows, is_kept=False):
    """A row is (patient, given split, 0 for no labels, 1 for accepted suggestions, or else independent ones)."""
    patients, splits, labels = map(np.array, zip(*rows, strict=True))
    digests = np.array([f"{at * 7919 % 1009:04}" for at in range(len(rows))], "S16")
    draws = (patients * 97 % 256).astype(np.uint8)
    return SplitInputs(
        splits.astype("U5"), np.full(len(rows), is_kept), patients, draws, digests, labels > 0, labels > 1
    )


@given(images)
def test_validation_takes_whole_groups_that_can_judge_and_leaves_most_for_training(rows):
    inputs = inputs_of(rows)
    splits = assign_splits(inputs, holds_out=True)
    is_valid = splits == "valid"
    assert (inputs.with_group(is_valid) == is_valid).all()
    assert inputs.with_group(inputs.can_judge)[is_valid].all()
    assert (is_valid & inputs.is_labelled).sum() <= inputs.is_labelled.sum() / 2
    assert ((splits == "test") == (inputs.with_group(inputs.given == "test") & (inputs.given != "train"))).all()


@given(images, st.randoms())
def test_the_order_of_the_images_does_not_matter(rows, random):
    inputs, order = inputs_of(rows), random.sample(range(len(rows)), len(rows))
    shuffled = SplitInputs(*(column[order] for column in astuple(inputs)))
    assert (assign_splits(shuffled, True) == assign_splits(inputs, True)[order]).all()


def test_a_fifth_of_the_patients_is_held_out_and_more_of_their_images_move_nobody():
    rows = [(at // 4, "", 2) for at in range(60)]
    before = assign_splits(inputs_of(rows), True)
    more = [row for row, split in zip(rows, before, strict=True) if split == "valid"]
    assert len(more) == 12
    assert assign_splits(inputs_of(rows + more), True).tolist() == [*before, *["valid"] * 12]


def test_the_splits_of_format_1_stay():
    rows = [(at // 2, "valid" if at % 5 == 0 else "train", 2) for at in range(50)]
    assert assign_splits(inputs_of(rows, is_kept=True), True).tolist() == [split for _, split, _ in rows]
