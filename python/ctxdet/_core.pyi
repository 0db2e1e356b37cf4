from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

_Array = NDArray[Any]
_Floats = NDArray[np.float32]

COLOUR_WORDS: int
MAX_MAP_CELLS: int
MAX_MAP_SIDE: int

def simd_level() -> str: ...
def simd_levels() -> list[str]: ...
def search(
    inside: _Array,
    threshold: float,
    context: _Array | None,
    theta: float,
    pyramid: Sequence[tuple[int, Sequence[_Array]]],
    truths: _Array | None,
    loss_weight: float,
    sizes: tuple[int, int, int, int],
    aspect: tuple[float, float],
    mask: _Array | None,
    min_score: float,
    paper_bound: bool,
    seconds: float,
    splits: int,
    count: int,
    max_iou: float,
    /,
) -> list[tuple[tuple[int, int, int, int], float, float, int]]: ...
def search_plain(
    inside: object, threshold: float | None, /
) -> tuple[tuple[int, int, int, int], float, float, int] | None: ...
def any_negative(values: _Array, /) -> bool: ...
def to_grey(pixels: _Array, /) -> _Floats: ...
def dense_sift(grey: _Array, step: int, bin_size: int, root: bool, /) -> _Floats: ...
def extract_descriptors(pixels: _Array, step: int, bin_sizes: Sequence[int], /) -> _Floats: ...

class Codebook:
    def __init__(self, centres: _Array, /) -> None: ...
    def assign(self, descriptors: _Array, /) -> NDArray[np.int32]: ...
    def extract_words(
        self, pixels: _Array, step: int, bin_sizes: Sequence[int], colour: bool, /
    ) -> NDArray[np.uint16]: ...

class IntegralHistogram:
    def __init__(self, values: _Array, vocabulary: int | None, /) -> None: ...
    def sums(self, boxes: _Array, /) -> _Floats: ...

def box_sums(values: _Array, vocabulary: int | None, boxes: _Array, /) -> _Floats: ...
def score_maps(
    values: _Array, vocabulary: int | None, weights: _Array, pool: int, /
) -> _Floats: ...
def polar_descriptors(
    values: _Array,
    vocabulary: int | None,
    image_size: tuple[float, float],
    xyxy: _Array,
    directions: int,
    radii: Sequence[float],
    /,
) -> _Floats: ...
def chi2_distances(x: _Array, y: _Array, threads: int, /) -> _Floats: ...
def exponentiate(distances: _Floats, width: float) -> None: ...
def overlap_features(
    xyxy: _Array, labels: _Array, beliefs: _Array, odds: _Array, size: tuple[float, float], /
) -> _Floats: ...
def class_features(
    xyxy: _Array, labels: _Array, beliefs: _Array, odds: _Array, classes: int, /
) -> _Floats: ...
def relation_features(
    xyxy: _Array, labels: _Array, beliefs: _Array, odds: _Array, classes: int, /
) -> _Floats: ...
def logistic_loss(
    features: _Array,
    targets: _Array,
    counts: _Array,
    offsets: _Array,
    weights: _Array,
    threads: int,
    /,
) -> tuple[float, _Doubles]: ...

class GaussianSums:
    def __init__(self, landmarks: _Array, width: float, coefficients: _Array, /) -> None: ...
    def evaluate(self, rows: _Array, functions: _Array, /) -> _Doubles: ...

def label_positions(labels: _Array, names: Sequence[str], /) -> NDArray[np.int64]: ...
def match_boxes(
    boxes: tuple[_Array, _Array, _Array], truths: tuple[_Array, _Array, _Array], crowd: _Array, /
) -> tuple[NDArray[np.int64], _Doubles, NDArray[np.int64], _Doubles, _Doubles]: ...
def suppress(
    xyxy: _Array, scores: _Array, max_iou: float, max_count: int, voting_iou: float, /
) -> tuple[NDArray[np.int32], _Doubles]: ...
def hog_levels(
    pixels: _Array,
    first_scale: float,
    scale_step: float,
    min_rows: int,
    min_columns: int,
    padding: int,
    /,
) -> list[tuple[_Floats, float, float]]: ...
def hog_responses(level: _Array, weights: _Array, /) -> _Floats: ...

CLOSE_REGIONS: tuple[int, int]

_Layout = tuple[_Array, float, float, int]
_Doubles = NDArray[np.float64]

class Scene:
    def __init__(self, values: _Array, vocabulary: int | None, /) -> None: ...
    @property
    def pool(self) -> int: ...
    @property
    def whole(self) -> _Floats: ...
    def joint_features(self, layout: _Layout, box: Sequence[int], /) -> _Floats: ...
    def joint_maps(self, layout: _Layout, weights: _Array, /) -> _Floats: ...
    def best_box(
        self, layout: _Layout, weights: _Array, truths: _Array, min_score: float, /
    ) -> _Doubles: ...
    def candidates(self, layout: _Layout, weights: _Array, count: int, /) -> _Doubles: ...
    def close_features(self, cells: _Array, /) -> _Floats: ...

class Localizer:
    def __init__(self, exported: bytes, /) -> None: ...
    def detect(
        self, values: _Array, vocabulary: int | None, image_size: tuple[float, float], /
    ) -> tuple[_Doubles, list[int]]: ...
