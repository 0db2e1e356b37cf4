"""The errors and warnings that ctxdet raises."""

import warnings


class InputError(ValueError):
    """A file, array or setting cannot be used. The message says where, and what to do."""


class ImageError(InputError):
    """An image cannot be decoded."""


class MissingExtraError(ImportError):
    """An optional dependency is not installed."""

    def __init__(self, feature: str, extra: str) -> None:
        super().__init__(feature, extra)

    def __str__(self) -> str:
        feature, extra = self.args
        return (
            f"{feature} needs the '{extra}' extra: "
            f'run pip install ".[{extra}]" in a clone of ctxdet'
        )


class CtxdetWarning(UserWarning):
    """The base of all ctxdet's warnings."""


class DataWarning(CtxdetWarning):
    """Data was mended, left out, or looks unfit for its use."""


class UnreadableImageWarning(DataWarning):
    """A run over many images went on without one that cannot be decoded."""


class ConvergenceWarning(CtxdetWarning):
    """A solver stopped before it met its tolerance."""


def warn_unreadable(error: ImageError) -> None:
    warnings.warn(f"{error}; going on without it", UnreadableImageWarning, stacklevel=3)
