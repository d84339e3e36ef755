import shutil
from pathlib import Path

import pytest
from PySide6.QtCore import QPointF, QSettings, Qt
from PySide6.QtTest import QTest

from ccd.domain.marks import Mark
from ccd.domain.thresholds import ThresholdEdit
from tests.spots import HEIGHT, WIDTH, is_on_spot

LEFT, RIGHT = Qt.MouseButton.LeftButton, Qt.MouseButton.RightButton


@pytest.fixture
def user(start, spots_project, tmp_path):
    user = start(shutil.copytree(spots_project[0], tmp_path / "project"))
    user.corners = spots_project[1]
    return user


def show(user, name):
    paths, selection = user.session.project.images.paths, user.session.selection
    selection.go_to([Path(paths[image]).stem for image in selection.images].index(name))
    user.wait(lambda: user.panel.can_decide)


def on_screen(viewer, x, y):
    area = viewer.image_rect()
    return (
        area.topLeft() + QPointF(x / viewer.scan.size[0] * area.width(), y / viewer.scan.size[1] * area.height())
    ).toPoint()


def marks(user):
    return [mark for mark, *_ in user.review.viewer.marks]


def test_a_click_or_a_drag_marks_in_the_images_pixels_at_any_zoom_and_is_undone(user):
    show(user, "u1")
    viewer = user.review.viewer
    user.press("A")
    user.type("spot")
    user.press("Return", "Backspace", "M")
    QTest.mouseClick(viewer, LEFT, pos=on_screen(viewer, 60, 50))
    assert user.rows[0] == ("spot", "present", True)
    viewer.zoom_by(2)
    QTest.mousePress(viewer, LEFT, pos=on_screen(viewer, 140, 110))
    QTest.mouseRelease(viewer, LEFT, pos=on_screen(viewer, 100, 80))
    found = [(mark.x, mark.y, mark.width, mark.height) for mark in marks(user)]
    assert found == [pytest.approx((60, 50, 0, 0), abs=1), pytest.approx((100, 80, 40, 30), abs=1)]
    QTest.mouseClick(viewer, RIGHT, pos=on_screen(viewer, 120, 95))
    assert [mark.is_point for mark in marks(user)] == [True]
    user.press("X")
    assert marks(user) == []
    user.press("Ctrl+Z", "Ctrl+Z")
    assert len(marks(user)) == 2
    user.press("Ctrl+Z", "Ctrl+Z")
    assert marks(user) == [] and user.rows[0][1] == "undecided"


def test_the_evidence_is_outlined_and_one_key_keeps_its_place(user):
    show(user, "u3")
    assert user.rows == [("spot", "undecided", True)] and user.review.viewer.overlay.outlines
    user.press("E")
    (mark,) = marks(user)
    assert isinstance(mark, Mark) and (mark.image_width, mark.image_height) == (WIDTH, HEIGHT)
    assert is_on_spot(user.corners["u3"], mark.x + mark.width / 2, mark.y + mark.height / 2)
    assert user.rows == [("spot", "present", True)]
    user.press("H")
    assert user.review.viewer.overlay is None


def test_a_blind_reader_sees_no_evidence_and_no_mark_of_another(user):
    show(user, "t0")
    assert marks(user)
    user.choose("Blind reading")
    show(user, "t0")
    assert not marks(user) and user.review.viewer.overlay is None


def test_an_unticked_crop_comes_back_whole_before_it_counts_as_absent(user):
    show(user, "u3")
    user.press("C")
    page = user.review.by_concept
    user.wait(lambda: page.can_accept)
    first, *others = page.tiles.page
    assert page.tiles.crop_of(first) and others
    user.press("Space", "Return")
    user.wait(lambda: page.can_accept)
    truth = user.session.project.truth()
    assert page.tiles.page == [first] and page.tiles.crop_of(first) is None
    assert truth.is_open(0)[first] and truth.present[others].sum() == len(others)


def test_train_gives_quick_suggestions_and_then_findings(start, ccd, spots_project, tiny_weights, tmp_path):
    ccd("new", tmp_path / "project", spots_project[0].with_name("images"))
    user = start(tmp_path / "project")
    QSettings().setValue("weights_folder", str(tiny_weights))
    user.click(user.window.train_button)
    user.wait(lambda: user.session.training.is_idle)
    user.settle()
    assert [record.detector for record in user.session.project.runs.records()] == ["default", "findings"]
    assert user.session.run.evidence and "sensitivity" in user.message


def test_learning_from_review_does_not_suggest_a_concept_that_was_switched_off(user):
    session = user.session
    session.project.runs.store_thresholds(session.run.record.run, session.run.thresholds.switched(0, off=True))
    session.refresh()
    user.settle()
    user.choose("Learn from review")
    user.wait(lambda: session.live_run)
    assert session.live_run.suggestions(session.live_run.scores.images, 1).nnz == 0


def test_a_threshold_applies_at_once_while_learning_from_review(user):
    session = user.session
    user.choose("Learn from review")
    user.wait(lambda: session.live_run)
    session.editor.apply(
        ThresholdEdit(session.run.record.run, session.run.thresholds, session.run.thresholds.moved(0, 7))
    )
    assert session.shown_run.thresholds.level(0) == 7
    user.wait(lambda: session.live_run)
    assert session.shown_run.thresholds.level(0) == 7


def test_marks_come_back_with_their_tick_and_a_digit_leaves_the_marked_concept_picked(user):
    show(user, "t0")
    before = marks(user)
    user.press("1", "1")
    assert before and marks(user) == before
    user.press("A")
    user.type("other")
    user.press("Return", "Up", "M", "2")
    assert user.rows[1] == ("other", "absent", False) and user.panel.concept == 0
    area = user.review.viewer.image_rect()
    user.session.told.emit("News that takes up room.")
    user.settle()
    user.wait(lambda: user.review.viewer.height() < area.center().y() * 2)
    assert user.review.viewer.image_rect() == area
