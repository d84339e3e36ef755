"""Showing the project's aim, and changing it as one step that can be undone."""

from PySide6.QtWidgets import QComboBox, QWidget

from ccd.domain.aim import Aim, aim_of
from ccd.domain.thresholds import ThresholdEdit
from ccd.presentation.thresholds import AIM_HELP, AIM_TITLES, UNTUNED_FOR_FINDINGS
from ccd.services.requests.thresholds import RetuneForAim
from ccd.services.thresholds import lacks_operating_points, store_aim
from ccd_gui.state.session import Session
from ccd_gui.widgets.basic import ShortLabel, label, row


class AimBox(QWidget):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self.choice = QComboBox()
        self.choice.setAccessibleName("Aim")
        self.choice.addItems([AIM_TITLES[aim] for aim in Aim])
        self.help = ShortLabel("muted", live=True)
        self.setLayout(line := row(label("Aim"), self.choice, self.help, margins=(8, 6, 8, 0)))
        line.setStretch(2, 1)
        self.choice.activated.connect(lambda at: self.change_to(list(Aim)[at]))

    @property
    def can_change(self) -> bool:
        return self._session.is_open and not self._session.jobs.is_running(RetuneForAim)

    def follow_project(self) -> None:
        if not self._session.is_open:
            return
        aim = aim_of(self._session.project)
        self.choice.setCurrentIndex(list(Aim).index(aim))
        self.choice.setEnabled(self.can_change)
        is_untuned = (run := self._session.run) is not None and lacks_operating_points(run, aim)
        self.help.setText(f"{UNTUNED_FOR_FINDINGS} Choose Tune…" if is_untuned else AIM_HELP[aim])

    def change_to(self, aim: Aim) -> None:
        session = self._session
        if aim is aim_of(session.project):
            return
        if session.run is None:
            session.attempt(lambda: self._store(aim), "The aim was not changed.")
            self.follow_project()
            return
        self.choice.setEnabled(False)
        self.help.setText("Retuning…")
        job = session.start_job("Retuning", RetuneForAim(aim, session.run.record.run))
        job.then(self._apply)
        job.failed.connect(session.warned.emit)
        job.ended.connect(self.follow_project)

    def _store(self, aim: Aim) -> None:
        with self._session.own_change():
            store_aim(self._session.project, aim)

    def _apply(self, edit: ThresholdEdit) -> None:
        session = self._session
        assert edit.aims is not None
        if session.run and (session.run.record.run, session.run.thresholds) != (edit.run, edit.before):
            self.change_to(edit.aims[1])  # a threshold was moved meanwhile, and must not be lost
        elif session.editor.apply(edit):
            session.told.emit(f"The aim is now {edit.aims[1]}. Thresholds that you set are kept. Undo takes it back.")
