"""Both models on generated scenes: what context gains, as a table and as pictures."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

import ctxdet.scenes as scenes
from ctxdet._utils.outputs import FolderOutput
from ctxdet._utils.text import table
from ctxdet.data.dataset import Dataset
from ctxdet.data.detections import Detections
from ctxdet.detectors import Localizer
from ctxdet.evaluation import Evaluation, evaluate
from ctxdet.evaluation.operating_point import operating_point
from ctxdet.features import SiftWords
from ctxdet.report import (
    draw_boxes,
    draw_polar,
    draw_ring,
    plot_precision_recall,
    save_figure,
    write_report,
)
from ctxdet.rescore import Rescorer

_TRAINING_SCENES, _TEST_SCENES, _SHOWN = 200, 150, 4
_FILES = [
    *(
        f"{model}-{what}.png"
        for model in ("localizer", "rescorer")
        for what in ("curves", "scenes")
    ),
    *("report.html", "ring.png", "polar.png"),
]


def run_demo(folder: Path) -> Iterator[str]:
    """Yields what to print, as it goes."""
    (output := FolderOutput(folder, "demo files", _FILES)).check()
    train, test = scenes.generate(_TRAINING_SCENES, seed=0), scenes.generate(_TEST_SCENES, seed=1)
    yield (
        f"Training on {_TRAINING_SCENES} generated scenes, which are made to need context:\n"
        "billboards show cars and boats that look just like real ones. Real photos gain far less.\n"
    )
    # One fine scale, or the descriptors inside a box would see its surroundings too.
    words = SiftWords(words=200, bin_sizes=(2,)).fitted(train.dataset)
    blind, localizer = (
        Localizer(features=words, kernel_weights=weights).fit(train.dataset)
        for weights in ("restriction", "learned")
    )
    rescorer = Rescorer().fit(train.dataset, train.detections)
    results = {
        "Localizer": [dict(model.detect_all(test.dataset)) for model in (blind, localizer)],
        "Rescorer": [test.detections, dict(rescorer.rescore_all(test.dataset, test.detections))],
    }
    scored = {
        name: [evaluate(test.dataset, found) for found in pair] for name, pair in results.items()
    }
    yield table(
        [f"Mean AP on {_TEST_SCENES} unseen scenes", "without context", "with context"],
        [[name, *(f"{100 * side.mean_ap:.1f}" for side in pair)] for name, pair in scored.items()],
    )

    with output.open() as scratch:
        for name, (without, within) in scored.items():
            curves = plot_precision_recall({"without context": without, "with context": within})
            save_figure(curves, scratch / f"{name.lower()}-curves.png")
            _contact_sheet(test.dataset, results[name], scored[name]).save(
                scratch / f"{name.lower()}-scenes.png"
            )
        before, after = scored["Rescorer"]
        write_report(
            scratch / "report.html", test.dataset, after, before, "Rescoring generated scenes"
        )
        sample = next(sample for sample in test.dataset if len(sample.truth))
        image = sample.require_image()
        draw_ring(image, localizer.explain(image, localizer.detect(image), 0)).save(
            scratch / "ring.png"
        )
        explanation = rescorer.explain(image, test.detections[sample.id], 0)
        if explanation.regions is not None:
            draw_polar(image, explanation).save(scratch / "polar.png")
    yield f"\nPictures and report.html are in {folder}"


def _contact_sheet(
    dataset: Dataset, results: Sequence[Mapping[str, Detections]], scored: list[Evaluation]
) -> Image.Image:
    """Scenes with real objects and the surest mistakes without context, above the same with it.

    Each row is drawn at its own best threshold.
    """
    curves = scored[0].curves.values()
    scores = np.concatenate([curve.scores[~curve.hits] for curve in curves])
    images = np.concatenate([curve.image[~curve.hits] for curve in curves])
    mistaken = dict.fromkeys(images[np.argsort(-scores)].tolist())
    shown = [image for image in mistaken if len(dataset[image].truth)][:_SHOWN]
    width, height, gap = 384, 384 * scenes.HEIGHT // scenes.WIDTH, 28
    sheet = Image.new("RGB", (_SHOWN * (width + 4), 2 * (height + gap)), "white")
    for row, (title, found) in enumerate(
        zip(("Without context", "With context"), results, strict=True)
    ):
        ImageDraw.Draw(sheet).text((2, row * (height + gap) + 3), title, "black", font_size=16)
        threshold = operating_point(list(scored[row].curves.values())).threshold
        for column, sample in enumerate(dataset[shown]):
            picture = draw_boxes(sample.require_image(), found[sample.id], threshold, side=width)
            sheet.paste(picture, (column * (width + 4), row * (height + gap) + gap))
    return sheet
