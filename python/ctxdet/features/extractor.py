"""What turns pixels into feature maps."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Self, TypeAlias

from numpy.typing import ArrayLike

from ctxdet._utils.arrays import Pixels
from ctxdet.data.dataset import Sample
from ctxdet.data.images import to_rgb
from ctxdet.errors import InputError
from ctxdet.features.feature_map import FeatureMap

# Takes (height, width, 3) RGB bytes. A plain array counts as (rows, columns, dimension) vectors.
ExtractorFunction: TypeAlias = Callable[[Pixels], FeatureMap | ArrayLike]


class Extractor(ABC):
    """Subclass it for features that are learned, or that are quicker to compute in batches.

    Attributes:
        batch_size: how many images `batch` gets at a time.
        trains_on_mirrors: whether a detector should also learn from flipped images.
    """

    batch_size = 1
    trains_on_mirrors = False

    @abstractmethod
    def __call__(self, pixels: Pixels) -> FeatureMap:
        """From grey or RGB bytes."""

    def batch(self, images: Sequence[Pixels]) -> list[FeatureMap]:
        """Override it to take several images at once."""
        return [self(pixels) for pixels in images]

    def fitted(self, samples: Sequence[Sample], seed: int = 0) -> Self:
        """The extractor for a model that trains on `samples`. This one stays as it is."""
        return self

    def replaced_by(self, other: "Extractor") -> "Extractor":
        """What a model fitted with this extractor runs when it is given `other` instead."""
        return other

    @property
    def cache_key(self) -> str | None:
        """It changes whenever the output does. Without one, nothing can be cached."""
        return None


@dataclass(frozen=True)
class _FunctionExtractor(Extractor):
    function: ExtractorFunction

    def __call__(self, pixels: Pixels) -> FeatureMap:
        result = self.function(to_rgb(pixels))
        if isinstance(result, FeatureMap):
            return result
        return FeatureMap.of_vectors(result, (pixels.shape[1], pixels.shape[0]))

    @property
    def cache_key(self) -> str | None:
        return getattr(self.function, "cache_key", None)


def as_extractor(features: object) -> Extractor:
    if not callable(features):
        raise InputError(f"features must be 'sift', 'dinov2' or an extractor, not {features!r}")
    return features if isinstance(features, Extractor) else _FunctionExtractor(features)
