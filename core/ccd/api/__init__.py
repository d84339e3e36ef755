"""The functions and classes behind `import ccd`."""

from ccd.api.detector import Detector, detectors, load_detector
from ccd.api.project import Project, create, open
from ccd.api.results import Comparison, Evaluation
from ccd.api.run import Run

__all__ = ["Comparison", "Detector", "Evaluation", "Project", "Run", "create", "detectors", "load_detector", "open"]
