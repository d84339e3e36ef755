"""Where in the image on screen the detector finds the picked concept."""

import numpy as np
from PySide6.QtCore import QObject, QSettings
from PySide6.QtGui import QImage

from ccd.domain.evidence import Evidence
from ccd.domain.marks import Mark
from ccd.services.requests.review import EncodePatches, HeatMaps
from ccd_gui.state.session import Session
from ccd_gui.workspaces.review.overlays import FAINTEST_OUTLINE, Overlay
from ccd_gui.workspaces.review.panel import DecisionPanel
from ccd_gui.workspaces.review.viewer import Viewer

# A fall in log-odds that is painted at full strength. Without a floor, noise would look like a finding.
_CLEAR_FALL = 0.5


class EvidenceOutline(QObject):
    """For a run that locates what it finds. It follows the picked row."""

    def __init__(self, session: Session, panel: DecisionPanel, viewer: Viewer) -> None:
        super().__init__(viewer)
        self._session, self._panel, self._viewer = session, panel, viewer
        self.is_wanted = bool(QSettings().value("review/evidence", True, type=bool))
        self.accept_key = ""
        self._outlined: Evidence | None = None
        self._shown: tuple[object, ...] = ()
        self._refilled: set[tuple[object, str]] = set()
        session.opened.connect(self._refill)
        session.run_changed.connect(self._refill)
        for signal in (panel.presented, viewer.frame_shown):
            signal.connect(self._show)

    @property
    def is_possible(self) -> bool:
        return bool(self._panel.can_decide and self._panel.sheet and self._panel.sheet.evidence)

    @property
    def place(self) -> Mark | None:
        """The box around the strongest of the evidence that is outlined."""
        scan = self._viewer.scan
        return (
            Mark.from_shares(self._outlined.box, scan.size, scan.frame, scan.frames)
            if self._outlined and scan
            else None
        )

    def toggle(self) -> None:
        if (run := self._session.run) and run.evidence and not run.evidence.is_complete:
            self._refilled.clear()
            self._refill()
            return
        self.is_wanted = not self.is_wanted
        QSettings().setValue("review/evidence", self.is_wanted)
        self._show()

    def _refill(self) -> None:
        """Once for each run, so that Cancel holds."""
        session, run = self._session, self._session.run
        if run and run.evidence and not run.evidence.is_complete:
            key = session.project.folder, run.record.run
            if key not in self._refilled and not session.jobs.is_running(EncodePatches):
                self._refilled.add(key)
                session.change_project(
                    "Preparing evidence", EncodePatches(run.record.run), lambda _: "Evidence is ready."
                )

    def _show(self) -> None:
        sheet, concept, viewer = self._panel.sheet, self._panel.concept, self._viewer
        is_on = self.is_possible and self.is_wanted and concept is not None
        shown = (sheet, sheet.evidence, concept, viewer.scan) if is_on and sheet else ()
        if shown == self._shown and (viewer.overlay or not is_on):
            return
        self._shown, self._outlined, viewer.overlay = shown, None, None
        if is_on and sheet and concept is not None and (scan := viewer.scan):
            evidence, title = sheet.evidence_for(concept), self._session.project.concepts[concept].title[:40]
            if scan.frame != scan.frames // 2:
                viewer.overlay = Overlay(f"Evidence is on the scored frame, {scan.frames // 2 + 1}")
            elif evidence is None and sheet.evidence and not sheet.evidence.is_complete:
                viewer.overlay = Overlay("Evidence is not prepared yet. Review ▸ Evidence or heat map does that")
            elif evidence is None:
                viewer.overlay = Overlay(f"The detector does not locate {title}")
            elif evidence.strengths.max() < FAINTEST_OUTLINE:
                viewer.overlay = Overlay(f"No place stands out for {title}")
            elif not evidence.is_focal:
                viewer.overlay = Overlay(f"The evidence for {title} is diffuse, so nothing is drawn")
            else:
                hint = f" · {self.accept_key} marks the place in white corners" if self.accept_key else ""
                self._outlined, viewer.overlay = evidence, Overlay.of_evidence(f"{title}{hint}", evidence)
        viewer.update()
        self._session.abilities_changed.emit()


class OcclusionMap:
    """For a run that does not locate. Asked for once, it follows the chosen row until the image changes."""

    def __init__(self, session: Session, panel: DecisionPanel, viewer: Viewer) -> None:
        self._session, self._panel, self._viewer = session, panel, viewer
        self._falls: dict[int, np.ndarray] = {}
        self._image: int | None = None
        panel.rows.currentRowChanged.connect(
            lambda: self._show() if viewer.overlay and viewer.overlay.picture else None
        )
        session.run_changed.connect(self._falls.clear)
        session.closing.connect(self._falls.clear)

    @property
    def is_possible(self) -> bool:
        run, sheet = self._session.run, self._panel.sheet
        return bool(self._panel.can_decide and run and sheet and sheet.run == run.record.run and not sheet.evidence)

    def toggle(self) -> None:
        session, sheet = self._session, self._panel.sheet
        assert sheet and session.run
        if self._viewer.overlay and self._viewer.overlay.picture:
            self._viewer.overlay = None
            self._viewer.update()
        elif self._falls and self._image == sheet.image:
            self._show()
        elif not session.jobs.is_running(HeatMaps):
            job = session.start_job("Heat map", HeatMaps(session.run.record.run, sheet.image, list(sheet.rows)))
            job.then(lambda maps: self._take_up(sheet.image, maps))
            job.failed.connect(session.warned)

    def _take_up(self, image: int, maps: dict[int, np.ndarray]) -> None:
        self._image = image
        self._falls.clear()
        self._falls.update(maps)
        self._show()

    def _show(self) -> None:
        concept, scan = self._panel.concept, self._viewer.scan
        if self._image != self._session.selection.current or concept is None or not self.is_possible or scan is None:
            return
        falls, title = self._falls.get(concept, np.zeros((1, 1))), self._session.project.concepts[concept].title
        note = f"Covering the orange parts lowers the score of {title}. They need not be the finding"
        if falls.max() <= _CLEAR_FALL / 4:
            note = f"Covering no one part changes the score of {title}"
        if scan.frame != scan.frames // 2:
            falls, note = np.zeros((1, 1)), f"Heat maps are of the scored frame, {scan.frames // 2 + 1}"
        colours = np.full((*falls.shape, 4), (255, 140, 0, 0), np.uint8)
        colours[..., 3] = 150 * np.clip(falls / max(falls.max(), _CLEAR_FALL), 0, 1) ** 1.5
        picture = QImage(colours.data, falls.shape[1], len(falls), QImage.Format.Format_RGBA8888).copy()
        self._viewer.overlay = Overlay(note if concept in self._falls else f"No heat map for {title}", picture)
        self._viewer.update()
