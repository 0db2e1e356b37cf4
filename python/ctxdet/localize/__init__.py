"""Detectors that learn from boxes alone: the context localizer, and HOG."""

from ctxdet.localize.hog import HogDetector
from ctxdet.localize.localizer import Localizer

__all__ = ["HogDetector", "Localizer"]
