"""Fitting and running the detectors, DINOv2, and what a second thread gains."""

from functools import partial

import numpy as np
import pytest

import ctxdet
from ctxdet.features import Dinov2
from rivals.dlib_hog import dlib_hog
from rivals.words import library_words

pytestmark = pytest.mark.filterwarnings("ignore::ctxdet.errors.DataWarning")


@pytest.mark.parametrize("who", ["ctxdet", "dlib"])
def test_hog_fit_on_40_photos_and_detect_on_200(race, inputs, who):
    train, val = inputs.split("train"), inputs.split("val")[:200]
    few = train[[i for i, sample in enumerate(train) if "car" in sample.truth.labels][:40]]

    def ours():
        return dict(ctxdet.HogDetector(["car"]).fit(few).detect_all(val))

    found = race(ours if who == "ctxdet" else lambda: dlib_hog(few, val, "car", 3), once=True)
    assert ctxdet.evaluate(val, found, classes=["car"]).mean_ap > 0


@pytest.mark.simd
@pytest.mark.parametrize("who", ["ctxdet", "VLFeat and NumPy, the words alone"])
def test_default_detect_of_two_classes_on_a_photo(race, inputs, who):
    model = inputs.default_localizer
    run = model.detect if who == "ctxdet" else partial(library_words, model.extractor_)
    assert all(map(len, race(lambda: [*map(run, inputs.photos)], items=len(inputs.photos))))


@pytest.mark.simd
@pytest.mark.parametrize("who", ["ctxdet", "torch alone"])
def test_dinov2_on_a_photo(race, inputs, who):
    torch = pytest.importorskip("torch")
    from transformers import AutoModel

    torch.set_num_threads(1)
    extractor, pixels = Dinov2(), inputs.photos[0]
    rows, columns, _ = extractor(pixels).values.shape
    network, batch = (
        AutoModel.from_pretrained(extractor.model).eval(),
        torch.rand(1, 3, 14 * rows, 14 * columns),
    )

    def theirs():
        with torch.inference_mode():
            return network(pixel_values=batch).last_hidden_state.numpy()

    assert np.isfinite(
        race((lambda: extractor(pixels).values) if who == "ctxdet" else theirs)
    ).all()


@pytest.mark.parametrize("who", ["ctxdet", "one thread"])
@pytest.mark.parametrize(
    "work",
    [
        "detect 100 photos",
        "rescore 300 photos",
        "rescore by box cues",
        "fit a localizer",
        "fit a rescorer",
    ],
)
def test_two_threads(race, inputs, work, who):
    train, val, found = inputs.split("train"), inputs.split("val"), inputs.candidates("val")
    localizer, rescorer, by_boxes = (
        inputs.default_localizer,
        inputs.rescorer,
        inputs.box_rescorer(20),
    )
    relabelled = inputs.relabelled("val", 20)
    jobs = {
        "detect 100 photos": lambda: list(localizer.detect_all(val[:100])),
        "rescore 300 photos": lambda: list(rescorer.rescore_all(val[:300], found)),
        "rescore by box cues": lambda: list(by_boxes.rescore_all(*relabelled)),
        "fit a localizer": lambda: ctxdet.Localizer(["cat", "dog"]).fit(train[:300]).classes_,
        "fit a rescorer": lambda: (
            ctxdet.Rescorer().fit(train[:600], inputs.candidates("train")).classes_
        ),
    }

    def run():
        with ctxdet.workers(2 if who == "ctxdet" else 1):
            return jobs[work]()

    assert race(run, once=work.startswith("fit"))
