import pytest
from PySide6.QtCore import QPoint, QPointF, Qt
from PySide6.QtTest import QTest

from ccd.domain.review import Status
from ccd.storage.project import Project
from tests.support import add_run


def test_keys_decide_and_rows_hold_still(reader):
    assert reader.rows == [("cyst", "undecided", True), ("mass", "undecided", True), ("scar", "undecided", False)]
    reader.press("3", "1", "Down", "U")
    assert reader.rows == [("cyst", "absent", False), ("mass", "unsure", False), ("scar", "present", True)]
    reader.press("Backspace", "Right")
    assert reader.session.editor.statuses[:2].tolist() == [Status.STARTED, Status.UNSEEN]
    reader.press("Left")
    assert reader.rows == [("cyst", "absent", False), ("mass", "undecided", True), ("scar", "present", True)]


def test_type_ahead_adds_or_creates_and_its_keys_decide_nothing_else(reader):
    for typed in ("ston", "T2 flair 1"):
        reader.press("A")
        reader.type(typed)
        reader.press("Return")
    assert reader.rows[3:] == [("<b>stone</b>", "present", True), ("T2 flair 1", "present", True)]
    assert [state for _, state, _ in reader.rows[:3]] == ["undecided"] * 3
    reader.press("A")
    reader.type("sca")
    reader.press("Escape", "Return")
    assert reader.session.selection.current == 1
    assert reader.session.project.truth().present[[0]].sum() == 4


def test_a_held_key_confirms_only_once(reader):
    for repeated in (False, True, True, True):
        QTest.simulateEvent(reader.panel.rows, True, Qt.Key.Key_Return, Qt.KeyboardModifier.NoModifier, "\r", repeated)
    assert reader.session.editor.statuses.tolist() == [Status.CONFIRMED] + [Status.UNSEEN] * 4


def test_undo_returns_to_its_image_though_the_filter_hides_it(reader):
    status = reader.review.filters.status
    status.activated.emit(status.findText("Not confirmed"))
    reader.press("Return", "2")
    assert len(reader.session.selection.images) == 5
    reader.press("Ctrl+R")
    assert reader.session.selection.images.tolist() == [1, 2, 3, 4]
    reader.press("Ctrl+Z", "Ctrl+Z")
    assert (reader.session.selection.current, reader.session.editor.statuses.any()) == (0, False)
    reader.press("Ctrl+Shift+Z", "Ctrl+Shift+Z")
    assert (reader.session.selection.current, reader.rows[1]) == (1, ("mass", "absent", False))


def test_the_filter_is_typed_and_remembered(reader, start):
    reader.press("Ctrl+F")
    reader.type("scar")
    reader.press("Return")
    assert reader.session.selection.images.tolist() == [4]
    reader.window.close()
    again = start(reader.session.project.folder)
    assert (again.review.filters.concept.text(), again.session.selection.images.tolist()) == ("scar", [4])
    again.press("Ctrl+Shift+F")
    assert (len(again.session.selection.images), again.session.selection.current) == (5, 4)


def test_a_new_run_changes_neither_the_rows_on_screen_nor_a_decision(reader):
    reader.press("1")
    before = reader.rows
    with Project(reader.session.project.folder) as project:
        add_run(project, [0.0, 0.99, 0.1, 0.999])
    with reader.qtbot.waitSignal(reader.session.run_changed):
        reader.session.refresh()
    assert reader.rows == before
    reader.press("Right", "Left")
    assert reader.rows[:2] == [("scar", "undecided", True), ("cyst", "absent", False)]
    reader.press("Ctrl+Z")
    assert not reader.session.editor.statuses.any()


def test_a_failed_write_is_not_shown_as_saved(reader):
    reader.session.project.database.execute("PRAGMA query_only = ON")
    before = reader.rows
    reader.press("1", "Return")
    assert "That was not saved" in reader.message
    assert (reader.rows, reader.session.selection.current, reader.session.editor.history.can_undo) == (before, 0, False)


def test_an_image_that_cannot_be_seen_cannot_be_confirmed(reader):
    reader.session.project.image_path(4).unlink()
    reader.press("End", "Return", "1")
    assert "cannot be shown" in reader.review.viewer.message
    assert not reader.session.editor.statuses.any()


def test_the_mouse_picks_an_image_and_decides(reader):
    grid, rows = reader.review.grid, reader.panel.rows
    QTest.mouseClick(grid.viewport(), Qt.MouseButton.LeftButton, pos=grid.tile_rect(3).center())
    reader.wait(lambda: reader.panel.can_decide)
    second = rows.visualItemRect(rows.item(1))
    QTest.mouseClick(rows.viewport(), Qt.MouseButton.LeftButton, pos=second.bottomRight() - QPoint(16, 12))
    assert (reader.session.selection.current, reader.rows[1]) == (3, ("mass", "unsure", False))


def test_zooming_keeps_the_point_under_the_cursor(reader):
    viewer, cursor = reader.review.viewer, QPointF(200, 220)

    def under_cursor():
        area = viewer.image_rect()
        return (cursor.x() - area.x()) / area.width(), (cursor.y() - area.y()) / area.height()

    before = under_cursor()
    viewer.zoom_by(4, cursor)
    assert under_cursor() == pytest.approx(before)
    reader.press("Shift+Right")
    assert under_cursor()[0] > before[0]
    reader.press("F")
    assert viewer.zoom == 1
