"""Better object detection from visual context, on a CPU."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

# Type checkers read these imports. At run time each name loads on first use, through `_HOMES`.
if TYPE_CHECKING:
    from ctxdet import adapters as adapters
    from ctxdet import errors as errors
    from ctxdet import features as features
    from ctxdet import report as report
    from ctxdet import scenes as scenes
    from ctxdet._utils.parallel import workers as workers
    from ctxdet.data.annotations import Annotations as Annotations
    from ctxdet.data.dataset import Dataset as Dataset
    from ctxdet.data.dataset import Sample as Sample
    from ctxdet.data.detections import Detections as Detections
    from ctxdet.detectors import HogDetector as HogDetector
    from ctxdet.detectors import Localizer as Localizer
    from ctxdet.errors import InputError as InputError
    from ctxdet.evaluation import compare as compare
    from ctxdet.evaluation import evaluate as evaluate
    from ctxdet.features import FeatureMap as FeatureMap
    from ctxdet.io import read_dataset as read_dataset
    from ctxdet.io import read_detections as read_detections
    from ctxdet.io import write_dataset as write_dataset
    from ctxdet.io import write_detections as write_detections
    from ctxdet.io.models import load as load
    from ctxdet.learn.kernels import chi2_distance as chi2_distance
    from ctxdet.learn.kernels import chi2_kernel as chi2_kernel
    from ctxdet.rescore import Rescorer as Rescorer
    from ctxdet.search import best_box as best_box
    from ctxdet.search import best_boxes as best_boxes

_HOMES = {
    "Annotations": "data.annotations",
    "Dataset": "data.dataset",
    "Detections": "data.detections",
    "FeatureMap": "features",
    "HogDetector": "detectors",
    "InputError": "errors",
    "Localizer": "detectors",
    "Rescorer": "rescore",
    "Sample": "data.dataset",
    "best_box": "search",
    "best_boxes": "search",
    "chi2_distance": "learn.kernels",
    "chi2_kernel": "learn.kernels",
    "compare": "evaluation",
    "evaluate": "evaluation",
    "load": "io.models",
    "read_dataset": "io",
    "read_detections": "io",
    "workers": "_utils.parallel",
    "write_dataset": "io",
    "write_detections": "io",
}
_SUBMODULES = ("adapters", "errors", "features", "report", "scenes")

__all__ = [*_HOMES, *_SUBMODULES]


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        value = getattr(import_module(f"ctxdet.{_HOMES[name]}"), name)
    elif name in _SUBMODULES:
        value = import_module(f"ctxdet.{name}")
    elif name == "__version__":
        value = import_module("importlib.metadata").version("ctxdet")
    else:
        raise AttributeError(f"module 'ctxdet' has no attribute {name!r}")
    globals()[name] = value
    return value


def __dir__() -> list[str]:
    return sorted(__all__)
