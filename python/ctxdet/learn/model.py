"""What all models share: scikit-learn's conventions, and saving."""

from collections.abc import Callable
from functools import wraps
from typing import Any, ClassVar, Self, TypeVar, cast

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from ctxdet._utils.files import PathLike
from ctxdet._utils.parallel import single_threaded_blas
from ctxdet._utils.records import Record, write_record
from ctxdet.errors import InputError
from ctxdet.evaluation.thresholds import HeldOutCounts, Thresholds
from ctxdet.features.saving import extractor_from_record, extractor_record

_Method = TypeVar("_Method", bound=Callable[..., Any])

_UNSAVED_SETTINGS = ("cache", "proposer")  # this machine's folder, and code


def fitting(fit: _Method) -> _Method:
    """Runs `fit` with BLAS on one thread, since its sums depend on how they are shared out."""

    @wraps(fit)
    def pinned(*args: Any, **kwargs: Any) -> Any:
        with single_threaded_blas():
            return fit(*args, **kwargs)

    return cast(_Method, pinned)


class Model(BaseEstimator):
    """Settings are the constructor's arguments. What `fit` learns ends in an underscore.

    A subclass adds what it learns to `to_record` and `from_record`.
    """

    kind: ClassVar[str]  # its name in a model file
    classes_: tuple[str, ...]
    threshold_: float

    def save(self, path: PathLike) -> None:
        """Writes the fitted model as one file, atomically."""
        self._require_fit()
        write_record(self.to_record(), path)

    def summary(self) -> str:
        """What the fit found, as text for a person."""
        raise NotImplementedError

    def thresholds(
        self, *, precision: float | None = None, recall: float | None = None
    ) -> dict[str, float]:
        """For each class, the threshold at which new images reach one of these goals.

        Keep the detections that score at least that. Where no threshold assures the goal, a
        `DataWarning` says so, and the class gets infinity for a precision, or 0 for a recall.
        """
        return self.threshold_table(precision, recall).scores

    def threshold_table(
        self, precision: float | None, recall: float | None, add_boxes: bool = False
    ) -> Thresholds:
        """`thresholds`, with what each gave on the held-out images."""
        self._require_fit()
        if (counts := self._held_out_counts(add_boxes)) is None:
            raise InputError(
                "this model has no held-out figures, since it is from an earlier release or had "
                "too few objects; fit it again"
            )
        thresholds = counts.thresholds(precision, recall)
        thresholds.warn()
        return thresholds

    def to_record(self) -> Record:
        settings = {
            name: extractor_record(value) if callable(value) else _plain(value)
            for name, value in self.get_params(deep=False).items()
            if name not in _UNSAVED_SETTINGS
        }
        return {
            "model": self.kind,
            "settings": settings,
            "classes": self.classes_,
            "threshold": self.threshold_,
        }

    @classmethod
    def from_record(cls, record: Record) -> Self:
        settings = dict(record["settings"])
        if isinstance(settings.get("features"), dict):
            settings["features"] = extractor_from_record(settings["features"])
        model = cls(**settings)
        model.classes_, model.threshold_ = tuple(record["classes"]), record["threshold"]
        return model

    def _held_out_counts(self, add_boxes: bool) -> HeldOutCounts | None:
        raise NotImplementedError

    def _require_fit(self) -> None:
        # check_is_fitted builds the estimator's tags, which takes as long as a small search.
        if "classes_" not in vars(self):
            check_is_fitted(self)


def _plain(setting: Any) -> Any:
    return setting.tolist() if isinstance(setting, np.ndarray) else setting
