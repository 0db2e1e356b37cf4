"""dlib's HOG detector, trained by its own structured SVM."""

from ctypes import c_double, c_void_p

import numpy as np

from ctxdet import Dataset, Detections, Sample
from ctxdet._utils.arrays import Array
from ctxdet._utils.parallel import thread_count
from ctxdet.data.boxes import areas
from ctxdet.data.images import load_image, resize, to_rgb
from peers import address, compiled

_WINDOW_AREA = 80 * 80  # as in dlib's own examples
_MOST = 20


def dlib_hog(train: Dataset, test: Dataset, label: str, cost: float) -> dict[str, Detections]:
    """One window of the class's median shape. As in ctxdet's, small objects get enlarged images."""
    truths = np.vstack([sample.truth.xyxy[sample.truth.labels == label] for sample in train])
    aspect = np.median((truths[:, 2] - truths[:, 0]) / (truths[:, 3] - truths[:, 1]))
    width, height = (round(np.sqrt(_WINDOW_AREA * ratio)) for ratio in (aspect, 1 / aspect))
    wanted = np.clip(np.sqrt(_WINDOW_AREA / np.percentile(areas(truths), 10)), 1, 2)

    def enlarged(sample: Sample) -> tuple[Array, float]:
        zoom = min(wanted, max(1, 960 / max(sample.size)))
        size = (round(zoom * sample.size[0]), round(zoom * sample.size[1]))
        return np.ascontiguousarray(resize(to_rgb(load_image(sample.require_image())), size)), zoom

    images, zooms = zip(*map(enlarged, train), strict=True)
    rows = [
        (index, *np.round(zoom * box), ignored)
        for index, (sample, zoom) in enumerate(zip(train, zooms, strict=True))
        for box, name, ignored in zip(
            sample.truth.xyxy, sample.truth.labels, sample.truth.ignored, strict=True
        )
        if name == label
    ]
    shapes, boxes = (
        np.array([pixels.shape[:2] for pixels in images], np.int32),
        np.array(rows, np.int32),
    )
    pointers = (c_void_p * len(images))(*map(address, images))
    detector = compiled().dlib_train_hog(
        pointers,
        address(shapes),
        len(images),
        address(boxes),
        len(boxes),
        width,
        height,
        c_double(cost),
        thread_count(),
    )
    results = {}
    for sample in test:
        (pixels, zoom), found = enlarged(sample), np.empty((_MOST, 5))
        count = compiled().dlib_detect_hog(
            c_void_p(detector), address(pixels), *pixels.shape[:2], address(found), _MOST
        )
        results[sample.id] = Detections(found[:count, :4] / zoom, found[:count, 4], label)
    return results
