from functools import cache

import numpy as np
import pytest
from sklearn.metrics import pairwise
from sklearn.svm import NuSVC

import ctxdet
import peers
from ctxdet.data.images import load_image
from ctxdet.evaluation.matching import TRUE, match
from ctxdet.rescore.paper.hinge import fit_hinge
from inputs import BOX_CUES, SIZES, random_boxes
from panel import Split
from rivals.boosting import boosted_trees
from rivals.suppression import numpy_nms
from rivals.words import library_words

pytestmark = pytest.mark.filterwarnings("ignore::ctxdet.errors.DataWarning")

NU_SHARE = 0.6


@cache
def people(inputs, count):
    """The paper's descriptors, log scores and outcomes of real candidates for "person"."""
    train, candidates = inputs.split("train"), inputs.candidates("train")
    matches = match(train, candidates, ["person"])
    found = matches.detections
    rows = np.flatnonzero(found.label == 0)[:count]
    described = np.empty((len(rows), 3400), dtype=np.float32)
    for image in np.unique(found.image[rows]).tolist():
        own = found.image[rows] == image
        features = inputs.paper_words(load_image(train[image].image))
        described[own] = features.polar(found.xyxy[rows[own]]).reshape(-1, 3400)
    return described, np.log(found.scores[rows]), matches.outcomes()[rows] == TRUE


@pytest.mark.simd
@pytest.mark.parametrize("who", ["ctxdet", "scikit-learn", "a vectorised C++ loop"])
@pytest.mark.parametrize("data", ["polar descriptors", "dense"])
def test_chi2_distances_of_500x500x3400(race, inputs, data, who):
    """The descriptors are mostly zeros."""
    x, y = np.split(people(inputs, 2000)[0][:1000] + np.float32(data == "dense") / 100, 2)
    contenders = {
        "ctxdet": ctxdet.chi2_distance,
        "scikit-learn": lambda x, y: -pairwise.additive_chi2_kernel(x, y),
        "a vectorised C++ loop": peers.looped_chi2,
    }
    np.testing.assert_allclose(
        race(lambda: contenders[who](x, y)), ctxdet.chi2_distance(x, y), rtol=1e-4
    )


@pytest.mark.parametrize("who", ["ctxdet", "scikit-learn's NuSVC"])
@pytest.mark.parametrize(
    ("count", "given"),
    [(2000, "descriptors"), (500, "a kernel"), (2000, "a kernel"), (4000, "a kernel")],
)
def test_mmc_fit(race, inputs, count, given, who):
    """From descriptors, most of the time goes into the chi-square kernel."""
    described, prior, true = people(inputs, count)
    kernel = ctxdet.chi2_kernel(described)
    gamma, centred = 1 / ctxdet.chi2_distance(described).mean(), prior - prior.mean()
    with_prior = kernel + np.outer(centred, centred)

    def ours():
        own = kernel if given == "a kernel" else ctxdet.chi2_kernel(described)
        return fit_hinge(own, prior, true, NU_SHARE)

    def theirs():
        whole = with_prior
        if given == "descriptors":
            whole = pairwise.chi2_kernel(described, gamma=gamma) + np.outer(centred, centred)
        nu = NU_SHARE * 2 * min(true.mean(), 1 - true.mean())
        return NuSVC(nu=nu, kernel="precomputed").fit(whole, true)

    fit = ours()
    if who == "ctxdet":
        assert race(ours).solution.converged
    else:
        margins = race(theirs, once=given == "descriptors").decision_function(with_prior)
        assert np.corrcoef(margins, kernel @ fit.coefficients + fit.alpha * prior)[0, 1] > 0.9999


@pytest.mark.parametrize("who", ["ctxdet"])
def test_mmc_fit_of_20000_candidates(race, inputs, who):
    described, prior, true = people(inputs, 20_000)
    fit = race(lambda: fit_hinge(ctxdet.chi2_kernel(described), prior, true, NU_SHARE), once=True)
    assert fit.solution.converged


def candidates(count, size, classes):
    random = np.random.default_rng(0)
    return ctxdet.Detections(
        random_boxes(count, size), random.random(count) ** 4, random.choice(classes, count)
    )


@pytest.mark.simd
@pytest.mark.parametrize("who", ["ctxdet", "VLFeat and NumPy, the words alone"])
@pytest.mark.parametrize("size", ["500x375", "1080p", "24 MP"])
def test_rescoring_50_candidates_with_sift_cues(race, inputs, size, who):
    pixels, model = inputs.photo(size), inputs.rescorer
    found = candidates(50, SIZES[size], model.classes_)
    assert model.needs_pixels
    if who == "ctxdet":
        assert len(race(lambda: model.rescore(pixels, found)))
    else:
        assert len(race(lambda: library_words(model.extractor_, pixels)))


@pytest.mark.simd
@pytest.mark.parametrize("who", ["ctxdet"])
@pytest.mark.parametrize("count", [1, 500, 5000])
def test_rescoring_candidates_with_every_cue(race, inputs, count, who):
    model = inputs.rescorer
    found = candidates(count, (500, 375), model.classes_)
    assert len(race(lambda: model.rescore(inputs.photos[0], found))) == count


@pytest.mark.simd
@pytest.mark.parametrize("who", ["ctxdet", "NumPy NMS", "NumPy NMS by class"])
@pytest.mark.parametrize("classes", ["1 class", "20 classes", "80 classes"])
@pytest.mark.parametrize("count", [5, 50, 100])
def test_rescoring_real_candidates_by_box_cues(race, inputs, count, classes, who):
    model = inputs.box_rescorer(int(classes.split()[0]))
    images = inputs.images_with_about(count, int(classes.split()[0]))
    if who == "ctxdet":
        assert model.cues_
        assert race(lambda: [model.rescore(*image) for image in images], len(images))
        return
    # Classes are kept apart by shifting their boxes, as in YOLO's own suppression.
    shift = 10_000 * who.endswith("by class")
    jobs = [
        (found.xyxy + shift * found.numbered(model.classes_)[2][:, None], found.scores)
        for _, found in images
    ]
    assert race(lambda: [numpy_nms(*job) for job in jobs], len(jobs))


@pytest.mark.simd
@pytest.mark.parametrize("who", ["ctxdet", "NumPy NMS"])
@pytest.mark.parametrize("count", [50, 300, 5000])
def test_rescoring_random_candidates_by_box_cues(race, inputs, count, who):
    model = inputs.box_rescorer(20)
    found = candidates(count, (500, 375), model.classes_)
    if who == "ctxdet":
        assert len(race(lambda: model.rescore((500, 375), found)))
    else:
        assert race(lambda: numpy_nms(found.xyxy, found.scores))


@pytest.mark.parametrize("who", ["ctxdet", "tuned boosted trees"])
@pytest.mark.parametrize("images", [200, 2500])
def test_fitting_box_cues_and_rescoring_val(race, inputs, images, who):
    whole, found = inputs.split("train"), inputs.candidates("train")
    train = Split(whole[:images], {key: found[key] for key in whole[:images].ids})
    val = Split(inputs.split("val"), inputs.candidates("val"))

    def ours():
        return dict(ctxdet.Rescorer(cues=BOX_CUES).fit(*train).rescore_all(*val))

    assert len(race(ours if who == "ctxdet" else lambda: boosted_trees(train, val), once=True))


@pytest.mark.parametrize("who", ["ctxdet"])
@pytest.mark.parametrize("call", ["thresholds", "export", "load", "explain", "write_fit_report"])
def test_a_fitted_rescorer(race, inputs, tmp_path, call, who):
    model, train, path = inputs.rescorer, inputs.split("train"), tmp_path / "model"
    model.save(path)
    calls = {
        "thresholds": lambda: model.thresholds(precision=0.9),
        "export": lambda: model.export(path),
        "load": lambda: ctxdet.load(path),
        "explain": lambda: model.explain(
            train[0].image, inputs.candidates("train")[train[0].id], 0
        ),
        "write_fit_report": lambda: ctxdet.report.write_fit_report(tmp_path / "page", model, train),
    }
    race(calls[call], once=call == "write_fit_report")
    assert ctxdet.load(path).classes_ == model.classes_


@pytest.mark.parametrize("who", ["ctxdet", "rescore alone"])
def test_rescoring_a_supervision_result(race, inputs, who):
    model, images = inputs.box_rescorer(20), inputs.images_with_about(50, 20)
    results = [(ctxdet.adapters.to_supervision(own, model.classes_), size) for size, own in images]
    if who == "ctxdet":
        assert race(lambda: [model.rescore_result(*result) for result in results], len(images))
    else:
        assert race(lambda: [model.rescore(*image) for image in images], len(images))
