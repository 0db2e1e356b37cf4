"""Detectors that learn from boxes alone: the context localizer, and HOG."""

from ctxdet.detectors.hog.detector import HogDetector
from ctxdet.detectors.localizer.localizer import Localizer

__all__ = ["HogDetector", "Localizer"]
