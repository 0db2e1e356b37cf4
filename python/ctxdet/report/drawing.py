"""Boxes, polar bins and context rings, drawn on their photos."""

import colorsys
import itertools
import textwrap
import zlib
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from ctxdet._utils.arrays import Floats
from ctxdet._utils.files import safe_path
from ctxdet.data.annotations import Annotations
from ctxdet.data.dataset import Dataset
from ctxdet.data.detections import Detections
from ctxdet.data.images import ImageSource, load_image, resize, to_rgb
from ctxdet.errors import ImageError, InputError, warn_unreadable

if TYPE_CHECKING:
    from ctxdet.detectors.localizer.explanation import RingExplanation
    from ctxdet.rescore.explanation import Explanation

Colour = tuple[int, int, int]

_WHITE, _BLACK = (255, 255, 255), (0, 0, 0)
_FOR, _AGAINST = (0, 140, 255), (255, 90, 0)
_KERNELS = {
    "restriction": "the white box",
    "local": "the ring around it",
    "global": "the whole image",
}
_EXPLAINED_SIDE, _LEAST_LEGEND_WIDTH = 900, 480
_CROP_PIXELS, _CROP_SIDES, _LEAST_CROP = 280, 1.8, 64  # the second in sides of the box
_SIDES = (480, 1920)  # pictures are scaled so that their long side lies between these


def draw_boxes(
    image: ImageSource,
    detections: Detections,
    threshold: float = -np.inf,
    truth: Annotations | None = None,
    captions: Sequence[str] | None = None,
    side: int | None = None,
) -> Image.Image:
    """The image with the detections that score at least `threshold`, and any true boxes in white.

    `captions` replace each one's class and score. `side` sets the picture's long side.
    """
    canvas = _Canvas(image, side)
    for box in () if truth is None else truth.xyxy:
        canvas.outline(box, _WHITE, 1)
    for row in np.argsort(detections.scores):
        box, score, label = detections.xyxy[row], detections.scores[row], detections.labels[row]
        if score >= threshold:
            canvas.outline(box, _class_colour(label), 3)
            canvas.caption(
                box[:2], captions[row] if captions else f"{label} {score:.2f}", _class_colour(label)
            )
    return canvas.image


def draw_crop(
    image: ImageSource,
    around: Floats,
    truth: Annotations,
    box: Floats | None,
    earlier: Floats | None,
) -> Image.Image:
    """Some surroundings, with the objects in white, `box` in blue and `earlier` in orange."""
    pixels = load_image(image)
    size, centre = np.array(pixels.shape[1::-1]), (around[:2] + around[2:]) / 2
    side = np.minimum(max(_CROP_SIDES * (around[2:] - around[:2]).max(), _LEAST_CROP), size)
    start = np.clip(centre - side / 2, 0, size - side).astype(int)
    (left, top), (right, bottom) = start, start + np.ceil(side).astype(int)
    canvas, origin = _Canvas(pixels[top:bottom, left:right], _CROP_PIXELS), np.tile(start, 2)
    for own in truth.xyxy:
        canvas.outline(own - origin, _WHITE, 1)
    shown = ((around, _WHITE),) if box is None else ((earlier, _AGAINST), (box, _FOR))
    for own, colour in shown:
        if own is not None:
            canvas.outline(own - origin, colour, 2 if earlier is not None else 3)
    return canvas.image


def drawn_into(
    folder: Path, results: Iterable[tuple[str, Detections]], dataset: Dataset, threshold: float
) -> Iterator[tuple[str, Detections]]:
    """Passes (image id, detections) on, and saves each image with its boxes in an empty folder."""
    for key, found in results:
        try:
            picture = draw_boxes(dataset[key].require_image(), found, threshold)
        except ImageError as error:
            warn_unreadable(error)
        else:
            (path := folder / picture_name(key)).parent.mkdir(parents=True, exist_ok=True)
            picture.save(path, "JPEG", quality=90)
        yield key, found


def picture_name(key: str) -> str:
    return f"{safe_path(key)}.jpg"


def draw_polar(image: ImageSource, explanation: "Explanation") -> Image.Image:
    """A detection's polar bins, blue where they speak for it and orange where against."""
    if explanation.regions is None:
        raise InputError(f"the model does not use the polar cue for {explanation.label!r}")
    canvas, box, directions = (
        _Canvas(image, _EXPLAINED_SIDE),
        explanation.xyxy,
        explanation.directions,
    )
    centre, unit = (box[:2] + box[2:]) / 2, (box[2:] - box[:2]).min()
    radii = unit * np.array(explanation.radii)

    def arc(radius: float, sector: int, sectors: int) -> Floats:
        angles = 2 * np.pi * np.linspace(sector - 0.5, sector + 0.5, 2 + 96 // sectors) / sectors
        return centre + radius * np.column_stack([np.cos(angles), np.sin(angles)])

    shapes, places = [arc(radii[0], 0, 1)], [centre]
    for inner, outer in itertools.pairwise(radii):
        for sector in range(directions):
            shapes.append(
                np.vstack([arc(outer, sector, directions), arc(inner, sector, directions)[::-1]])
            )
            angle = 2 * np.pi * sector / directions
            places.append(centre + (inner + outer) / 2 * np.array([np.cos(angle), np.sin(angle)]))
    canvas.regions(shapes, places, explanation.regions[:-1])
    canvas.outline(box, _WHITE, 2)
    return canvas.with_legend(
        f"{explanation.label}: the detector gave {explanation.before:.2f}, and with context it is "
        f"{explanation.after:.2f}. Each number is what that part of the surroundings adds to the "
        f"log-odds; the white box itself adds {explanation.regions[-1]:+.2f}."
    )


def draw_ring(image: ImageSource, explanation: "RingExplanation") -> Image.Image:
    """A localizer's box and the four sides of its ring, each with its part of the score."""
    canvas, regions = _Canvas(image, _EXPLAINED_SIDE), explanation.regions
    shapes = [box[[[0, 1], [2, 1], [2, 3], [0, 3]],] for box in regions]
    canvas.regions(shapes, list((regions[:, :2] + regions[:, 2:]) / 2), explanation.region_scores)
    canvas.outline(regions[0], _WHITE, 2)
    parts = ", ".join(
        f"{_KERNELS[name]} {value:+.2f}" for name, value in explanation.kernels.items()
    )
    return canvas.with_legend(
        f"{explanation.label}: each number is what that part adds to the search's score. In all: "
        f"{parts}."
    )


class _Canvas:
    """Takes coordinates in the original image's pixels."""

    def __init__(self, image: ImageSource, side: int | None = None) -> None:
        pixels = to_rgb(load_image(image))
        height, width = pixels.shape[:2]
        self._scale = (side or np.clip(max(width, height), *_SIDES)) / max(width, height)
        size = (max(1, round(width * self._scale)), max(1, round(height * self._scale)))
        self.image = Image.fromarray(resize(pixels, size))
        self._draw = ImageDraw.Draw(self.image, "RGBA")
        self._font = _font(max(12, max(size) // 60))

    def outline(self, box: Floats, colour: Colour, width: int) -> None:
        self._draw.rectangle(self._points(box), outline=colour, width=width)

    def caption(self, place: Floats, text: str, colour: Colour, centred: bool = False) -> None:
        """Above and right of `place`, or centred on it, but always within the picture."""
        text = " ".join(text.split())[:120]
        width, height = self._font.getlength(text) + 6, self._font.size + 5
        x, y = np.subtract(self._points(place), (width / 2, height / 2) if centred else (0, height))
        x, y = max(0, min(x, self.image.width - width)), max(0, min(y, self.image.height - height))
        self._draw.rectangle((x, y, x + width, y + height), fill=(*colour, 215))
        self._draw.text((x + 3, y + 1), text, fill=_BLACK, font=self._font)

    def regions(self, shapes: Sequence[Floats], places: Sequence[Floats], values: Floats) -> None:
        self.image.paste(self.image.convert("L"))  # so that the photo's colours mean nothing
        strongest = max(np.abs(values).max(), 1e-9)
        for shape, value in zip(shapes, values, strict=True):
            fill = (*(_FOR if value > 0 else _AGAINST), int(150 * abs(value) / strongest))
            self._draw.polygon(self._points(shape), fill=fill, outline=(*_WHITE, 160))
        room, taken = np.array([4, 1.5]) * self._font.size, np.empty((0, 2))
        for index in np.argsort(-np.abs(values))[:12]:  # more would hide the picture
            point = self._scale * places[index]
            visible = (point >= 0).all() and (point <= self.image.size).all()
            free = (abs(taken - point) > room).any(axis=1).all()
            if visible and free and abs(values[index]) >= 0.005:
                self.caption(places[index], f"{values[index]:+.2f}", _WHITE, centred=True)
                taken = np.vstack([taken, point])

    def with_legend(self, text: str) -> Image.Image:
        """The picture, above what its colours mean and then `text`."""
        width, step = max(self.image.width, _LEAST_LEGEND_WIDTH), int(self._font.size * 1.5)
        lines = textwrap.wrap(text, int(width / (0.6 * self._font.size)), max_lines=5)
        sheet = Image.new("RGB", (width, self.image.height + step * (len(lines) + 2)), _WHITE)
        sheet.paste(self.image)
        draw, x, y = ImageDraw.Draw(sheet), step / 2, self.image.height + step / 2
        draw.multiline_text((x, y + step), "\n".join(lines), _BLACK, self._font, spacing=step / 3)
        for colour, meaning in ((_FOR, "speaks for the object"), (_AGAINST, "speaks against it")):
            draw.rectangle((x, y, x + self._font.size, y + self._font.size), colour)
            draw.text((x + step, y), meaning, _BLACK, self._font)
            x += 2 * step + self._font.getlength(meaning)
        return sheet

    def _points(self, values: Floats) -> list[float]:
        return np.clip(self._scale * np.ravel(values), -2e4, 2e4).tolist()


def _class_colour(label: str) -> Colour:
    hue = zlib.crc32(label.encode(errors="replace")) % 360 / 360
    red, green, blue = (round(255 * value) for value in colorsys.hsv_to_rgb(hue, 0.6, 1))
    return red, green, blue


@cache
def _font(size: int) -> ImageFont.FreeTypeFont:
    """Matplotlib's DejaVu Sans, which has the accents that Pillow's own font lacks."""
    from matplotlib import get_data_path

    return ImageFont.truetype(Path(get_data_path(), "fonts/ttf/DejaVuSans.ttf"), size)
