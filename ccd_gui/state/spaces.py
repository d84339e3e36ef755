"""Short vectors and map coordinates: from the cache if they are there, and otherwise from a worker first."""

from collections.abc import Callable
from typing import Any, Literal

from PySide6.QtCore import QObject, Signal

from ccd.analysis.exploring import spaces
from ccd.analysis.exploring.spaces import Source, UmapSettings
from ccd.domain.runs import RunRecord
from ccd.services.requests.exploring import PlaceImages
from ccd.storage.cache import CachedRows
from ccd.storage.project import Project
from ccd_gui.state.session import Session
from ccd_gui.state.training import weights_folder
from ccd_gui.tasks.jobs import Job

_TITLES = {"compact": "Indexing the features", "umap": "UMAP", "kernel": "Preparing to learn from review"}


def source_of(record: RunRecord | None) -> Source:
    """With no run, the default detector's features, which need no labels."""
    if record:
        return Source.of_run(record)
    from ccd.models.catalogue import make_recipe, with_default_weights

    return Source.of_recipe(with_default_weights(make_recipe(), weights_folder()).model_dump())


class SpaceLoader(QObject):
    """A new request replaces the one before. If the worker fails or is cancelled, `gave_up` says so."""

    gave_up = Signal(str)

    def __init__(self, session: Session, kind: Literal["compact", "umap", "kernel"]) -> None:
        super().__init__(session)
        self._session, self._kind = session, kind
        self._reader = session.background()
        self._job: Job | None = None
        session.closing.connect(self.cancel)

    @property
    def is_busy(self) -> bool:
        return self._job is not None or self._reader.is_busy

    def cancel(self) -> None:
        self._reader.forget()
        job, self._job = self._job, None
        if job:
            job.cancel()

    def load(
        self,
        source: Source,
        then: Callable[[Any], object],
        prepare: Callable[[Project, CachedRows], Any] = lambda project, rows: rows,
        umap: UmapSettings | None = None,
        afresh: bool = False,
    ) -> None:
        """`prepare` runs off the window's thread, and `then` gets what it returns."""
        settings, kind = umap or UmapSettings(), self._kind
        self.cancel()

        def peek(project: Project, must_be_whole: bool) -> list[Any]:
            caches = {"compact": spaces.compact_cache, "kernel": spaces.kernel_cache}
            cache = caches[kind](project, source) if kind in caches else spaces.umap_cache(project, source, settings)
            rows = cache.peek(project.digests())
            is_enough = (rows.rows >= 0)[project.images.readable].all() if must_be_whole else True
            return [prepare(project, rows)] if is_enough and len(rows.values) else []

        def start_worker() -> None:

            job = self._job = self._session.start_job(_TITLES[kind], PlaceImages(source, kind, settings, afresh))
            job.noticed.connect(self._session.told)
            job.ended.connect(lambda: finish(job))

        def finish(job: Job) -> None:
            if job is not self._job:
                return
            self._job = None
            if job.is_cancelled or job.problem:
                self.gave_up.emit(job.problem or "Cancelled.")
            else:
                lost = "The cache was removed meanwhile."
                self._session.read(
                    self._reader, lambda p: peek(p, False), lambda f: then(*f) if f else self.gave_up.emit(lost)
                )

        if afresh:
            start_worker()
        else:
            self._session.read(self._reader, lambda p: peek(p, True), lambda f: then(*f) if f else start_worker())
