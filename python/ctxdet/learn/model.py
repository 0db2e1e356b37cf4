"""What all models share: scikit-learn's conventions, saving and loading."""

from collections.abc import Callable
from functools import cached_property, wraps
from typing import Any, Self, TypeVar, cast

from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from ctxdet._utils import store
from ctxdet._utils.arrays import Pixels
from ctxdet._utils.files import PathLike
from ctxdet._utils.parallel import single_threaded_blas
from ctxdet.errors import InputError

_Method = TypeVar("_Method", bound=Callable[..., Any])


def fitting(fit: _Method) -> _Method:
    """Runs `fit` with BLAS on one thread, since its sums depend on how they are shared out."""

    @wraps(fit)
    def pinned(model: "Model", *args: Any, **kwargs: Any) -> Any:
        with single_threaded_blas():
            fitted = fit(model, *args, **kwargs)
        model.__dict__ = model.__getstate__()  # forgets what was derived from an earlier fit
        return fitted

    return cast(_Method, pinned)


class Model(BaseEstimator):
    """Settings are the constructor's arguments. What `fit` learns ends in an underscore."""

    def save(self, path: PathLike) -> None:
        """Writes the fitted model as one file, atomically."""
        check_is_fitted(self)
        store.write(self, path)

    def summary(self) -> str:
        """What the fit found, as text for a person."""
        raise NotImplementedError

    def to_state(self) -> dict[str, Any]:
        # A user's own extractor is code, which `load` is handed again. A cache is this machine's.
        return {
            name: None
            if name == "cache" or (callable(value) and not store.is_stored(value))
            else value
            for name, value in vars(self).items()
            if not name.startswith("_")
        }

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        model = cls(**{name: value for name, value in state.items() if not name.endswith("_")})
        model.__dict__.update(state)
        return model

    def __getstate__(self) -> dict[str, Any]:
        """Without cached properties, which hold the core's objects."""
        return {
            name: value
            for name, value in vars(self).items()
            if not isinstance(getattr(type(self), name, None), cached_property)
        }

    def _require_fit(self) -> None:
        # check_is_fitted builds the estimator's tags, which takes as long as a small search.
        if "classes_" not in vars(self):
            check_is_fitted(self)


def load(path: PathLike, *, features: Callable[[Pixels], Any] | None = None) -> Any:
    """The model that `save` wrote to `path`.

    Args:
        features: the extractor, for a model fitted with one of your own; or the same network
            from another folder or on another device.
    """
    model = store.read(path)
    if not isinstance(model, Model):
        raise InputError(f"{path} is not a ctxdet model")
    if features is not None:
        if "extractor_" not in vars(model):
            raise InputError(f"{path} holds a {type(model).__name__}, which takes no features")
        if hasattr(model.extractor_, "replaced_by"):  # it knows which weights it needs
            features = model.extractor_.replaced_by(features)
        model.__dict__.update(features=features, extractor_=features)
    return model
