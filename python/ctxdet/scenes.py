"""Generated street scenes in which context matters, and a simulated detector for them.

Cars stand on the road and boats float on the water, each larger the nearer it is. Billboards show
pictures of both, which look exactly like the real thing: only their surroundings give them away.
"""

from dataclasses import dataclass

import numpy as np
from PIL import Image, ImageDraw

from ctxdet._utils.arrays import Floats, Pixels
from ctxdet.data.boxes import clip, intersections
from ctxdet.data.dataset import Dataset
from ctxdet.data.detections import Detections

WIDTH, HEIGHT = 320, 200
CLASSES = ("boat", "car")

_GROUNDS = {"boat": (40, 100, 170), "car": (95, 95, 100)}
_PAINTS = ((205, 45, 45), (240, 200, 50), (235, 235, 235), (235, 120, 30))
_RIPPLE, _GRIT, _PIXELS_PER_MARK = 9, 2, 400  # the marks that give water and road their textures
_STRAY_SIZE = (50, 30)  # of a box on nothing: about that of an object


@dataclass(frozen=True)
class Scenes:
    """Attributes:
    detections: by image id, from a detector that is blind to context, and so likes billboards.
    """

    dataset: Dataset
    detections: dict[str, Detections]


def generate(count: int, seed: int = 0) -> Scenes:
    """The demo's scenes as `dataset`, and a simulated detector's `detections` on them."""
    images, boxes, labels, detections = [], [], [], {}
    for index in range(count):
        random = np.random.default_rng([seed, index])
        pixels, things = _scene(random)
        images.append(pixels)
        boxes.append([box for box, _, real in things if real])
        labels.append([label for _, label, real in things if real])
        detections[f"{seed}-{index}"] = _detect(things, random)
    samples = Dataset.from_arrays(images, boxes, labels, ids=list(detections))
    return Scenes(Dataset(samples, sorted(CLASSES)), detections)


_Thing = tuple[Floats, str, bool]  # a box, its class, and whether it is real


def _scene(random: np.random.Generator) -> tuple[Pixels, list[_Thing]]:
    native, horizon = str(random.choice(CLASSES)), int(random.integers(60, 100))
    image = Image.new("RGB", (WIDTH, HEIGHT), (165, 200, 235))
    draw = ImageDraw.Draw(image)
    _draw_ground(draw, np.array([0, horizon, WIDTH, HEIGHT]), native, random)

    things: list[_Thing] = []
    for real in random.permutation([True, True, False, False])[: random.integers(1, 4)]:
        footing = random.uniform(horizon + 35, HEIGHT - 4)
        width = (34 + 0.26 * (footing - 60)) * random.uniform(0.92, 1.08)
        bottom = footing if real else random.uniform(width * 0.6 + 16, HEIGHT - 20)
        left = random.uniform(4, WIDTH - width - 4)
        box = np.array([left, bottom - 0.6 * width, left + width, bottom])
        board = box + np.array([-26, -24, 26, 24])
        if things and intersections(board[None], np.array([other for other, *_ in things])).any():
            continue
        label = native if real or random.random() < 0.5 else str(random.choice(CLASSES))
        if not real:
            draw.rectangle(board.tolist(), fill=(250, 245, 225), outline=(110, 60, 30), width=4)
            _draw_ground(draw, box + np.array([-14, -13, 14, 13]), label, random)
        _draw_thing(draw, box, label, random)
        things.append((box, label, bool(real)))
    noisy = np.asarray(image) + random.normal(0, 3, (HEIGHT, WIDTH, 1))
    return np.clip(noisy, 0, 255).astype(np.uint8), things


def _draw_ground(
    draw: ImageDraw.ImageDraw, box: Floats, label: str, random: np.random.Generator
) -> None:
    draw.rectangle(box.tolist(), fill=_GROUNDS[label])
    count = int(np.prod(box[2:] - box[:2])) // _PIXELS_PER_MARK
    length = _RIPPLE if label == "boat" else _GRIT
    for x, y in random.uniform(box[:2], box[2:] - (_RIPPLE, 0), (count, 2)):
        draw.line((x, y, x + length, y), fill=(170, 185, 200))


def _draw_thing(
    draw: ImageDraw.ImageDraw, box: Floats, label: str, random: np.random.Generator
) -> None:
    def at(*shares: float) -> list[float]:
        return (box[:2] + np.reshape(shares, (-1, 2)) * (box[2:] - box[:2])).ravel().tolist()

    paint, dark = _PAINTS[random.integers(len(_PAINTS))], (25, 25, 30)
    if label == "car":
        body = at(0, 0.8, 0, 0.4, 0.18, 0.36, 0.3, 0, 0.7, 0, 0.84, 0.36, 1, 0.42, 1, 0.8)
        draw.polygon(body, paint, dark)
        draw.polygon(at(0.27, 0.36, 0.35, 0.1, 0.65, 0.1, 0.75, 0.36), (140, 190, 220), dark)
        for x in (0.12, 0.66):
            draw.ellipse(at(x, 0.62, x + 0.22, 1), dark)
    else:
        draw.polygon(at(0, 0.7, 1, 0.7, 0.82, 1, 0.18, 1), paint, dark)
        draw.polygon(at(0.5, 0, 0.88, 0.62, 0.5, 0.62), (250, 250, 250), dark)
        draw.polygon(at(0.46, 0.1, 0.46, 0.62, 0.15, 0.62), paint, dark)


def _detect(things: list[_Thing], random: np.random.Generator) -> Detections:
    """A close box and a sloppy one on everything that looks right, and a few on nothing."""
    rows = []
    for box, label, _ in things:
        for jitter, log_odds in ((0.03, 1.5), (0.25, -0.5)):
            shift = random.normal(0, jitter, 2) * (box[2:] - box[:2])
            rows.append((box + np.tile(shift, 2), random.normal(log_odds, 1.2), label))
    for corner in random.uniform(0, np.subtract((WIDTH, HEIGHT), _STRAY_SIZE), (4, 2)):
        box = np.append(corner, corner + _STRAY_SIZE)
        rows.append((box, random.normal(-2, 1.2), random.choice(CLASSES)))
    boxes, logits, labels = map(np.array, zip(*rows, strict=True))
    return Detections(clip(boxes, (WIDTH, HEIGHT)), 1 / (1 + np.exp(-logits)), labels)
