import pytest
from PySide6.QtCore import Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication, QComboBox


def open_file_menu(reader):
    reader.press("Alt+F")
    reader.wait(QApplication.activePopupWidget)


def focus_menu_bar(reader):
    open_file_menu(reader)
    reader.press("Esc")
    assert QApplication.focusWidget() is reader.window.menuBar()


def open_list(reader):
    next(box for box in reader.review.findChildren(QComboBox) if box.isVisible()).showPopup()
    reader.wait(QApplication.activePopupWidget)


@pytest.mark.parametrize("take_keyboard", [open_file_menu, focus_menu_bar, open_list])
@pytest.mark.parametrize("key", ["X", "2", "Ctrl+Z"])
def test_no_key_acts_behind_a_menu_or_a_list(reader, take_keyboard, key):
    reader.press("3")
    before = reader.session.project.revision(), reader.rows
    take_keyboard(reader)
    reader.press(key)
    after = reader.session.project.revision(), reader.rows
    while popup := QApplication.activePopupWidget():
        popup.close()
    assert after == before


def test_arrows_move_in_an_open_menu_and_keys_act_again_once_it_is_closed(reader):
    open_file_menu(reader)
    menu, revision = QApplication.activePopupWidget(), reader.session.project.revision()
    first = menu.activeAction()
    QTest.keyClick(reader.window.windowHandle(), Qt.Key.Key_Down)
    assert menu.activeAction() is not first
    reader.press("Right")
    assert QApplication.activePopupWidget().title() == "&Edit"
    reader.press("Esc", "Esc", "X")
    assert reader.session.project.revision() != revision
