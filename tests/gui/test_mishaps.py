import os
import subprocess
import sys

import pytest
from PySide6.QtCore import QTimer
from PySide6.QtGui import QAction
from PySide6.QtWidgets import QApplication, QDialog, QMessageBox

from ccd.domain.review import Status
from ccd.services.requests.exploring import FindDuplicates
from ccd.services.requests.training import FindDevice
from ccd.worker.wire import encode_request
from ccd_gui.dialogs.label_file import LabelFileDialog
from ccd_gui.dialogs.new_project import NewProjectDialog
from ccd_gui.tasks import failures
from tests.support import write_files


def test_an_ambiguous_file_is_corrected_in_its_preview(start, tmp_path):
    table = "Bild;Befund;Notiz\na;Foramen ovale, patent;x\nb;Cyst, simple;y\n"
    user = start()
    user.window.opening.open(write_files(tmp_path / "source", ["a.png", "b.png"], {"t.csv": table}))
    user.settle()
    dialog = user.dialog(NewProjectDialog)
    dialog.tables.setCurrentItem(dialog.tables.topLevelItem(0))
    user.click(dialog.preview_button)
    user.settle()
    preview = user.dialog(LabelFileDialog)

    def choose(box, text):
        box.setCurrentText(text)
        box.activated.emit(box.currentIndex())
        user.settle()

    choose(preview.concept_column, "Column 2")
    assert "line 3" in preview.verdict.text() and not preview.use_button.isEnabled()
    choose(preview.between, "One concept a cell")
    user.click(preview.use_button)
    user.settle()
    dialog.place.setText(str(tmp_path / "project"))
    user.click(dialog.create_button)
    user.wait(lambda: user.panel.can_decide)
    assert user.rows[0] == ("Foramen ovale, patent", "undecided", True)


def test_two_windows_keep_and_show_each_others_decisions(reader, start):
    second = start(reader.session.project.folder)
    assert "another window" in second.message
    second.press("End", "Return")
    reader.return_to_window()
    reader.press("Return")
    for user in (reader, second):
        user.wait(
            lambda user=user: user.session.editor.statuses.tolist() == [Status.CONFIRMED, 0, 0, 0, Status.CONFIRMED]
        )


def test_a_damaged_database_is_offered_its_backup(reader, start):
    folder = reader.session.project.folder
    reader.press("Return")
    reader.window.close()
    (folder / "project.sqlite").write_bytes(b"rubbish" * 1000)
    user = start()
    user.will_answer("Restore")
    user.open(folder)
    assert user.session.editor.statuses[0] == Status.CONFIRMED
    assert "Restored the backup" in user.message


def test_closing_during_a_job_leaves_no_worker(reader):
    job = reader.session.start_job("Waiting", FindDuplicates())
    job.process.waitForStarted()
    worker = job.process.processId()
    reader.will_answer("Stop and quit")
    reader.window.close()
    with pytest.raises(ProcessLookupError):
        os.kill(worker, 0)


def test_a_worker_ends_with_its_window():
    with subprocess.Popen(
        [sys.executable, "-m", "ccd.worker.main"], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as worker:
        worker.stdin.write(encode_request(FindDevice()))
        worker.stdin.close()
        assert worker.wait(60) == 1


def test_cancelling_any_dialog_is_harmless(reader):
    reader.press("1")
    reader.window.tabs.build_all()
    reader.go_to("Detectors")
    cancelled, revision = [], reader.session.project.revision()

    def cancel():
        if isinstance(dialog := QApplication.activeModalWidget(), QDialog):
            cancelled.append(dialog.windowTitle())
            dialog.reject()

    timer = QTimer(interval=5)
    timer.timeout.connect(cancel)
    timer.start()
    for action in reader.window.findChildren(QAction):
        if action.text().endswith("…") and action.isEnabled():
            action.trigger()
            reader.wait(lambda: QApplication.activeModalWidget() is None)
    timer.stop()
    assert len(cancelled) >= 20
    assert (reader.session.project.revision(), reader.session.jobs.running) == (revision, [])


def test_an_unexpected_error_gets_a_dialog_and_a_log_without_its_words(reader, monkeypatch):
    monkeypatch.setattr(sys, "excepthook", None)
    monkeypatch.setattr(failures.LOG, "handlers", [])
    failures.report_failures(reader.window)
    name = "Zyxwv"
    with pytest.raises(KeyError) as caught:
        {}[name]
    sys.excepthook(caught.type, caught.value, caught.tb)
    failures.LOG.handlers[0].close()
    assert "unexpected error" in reader.dialog(QMessageBox).text()
    log = failures.log_path().read_text()
    assert "KeyError" in log and "test_mishaps.py" in log and name not in log
