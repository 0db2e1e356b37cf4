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
from rivals.classifiers import dpm_style
from test_features_speed import grey_of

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
@pytest.mark.parametrize("who", ["ctxdet", "scikit-learn", "VLFeat"])
def test_chi2_distances_of_500x500x3400(race, inputs, who):
    x, y = np.split(people(inputs, 2000)[0][:1000], 2)
    contenders = {
        "ctxdet": ctxdet.chi2_distance,
        "scikit-learn": lambda x, y: -pairwise.additive_chi2_kernel(x, y),
        "VLFeat": peers.vlfeat_chi2,
    }
    np.testing.assert_allclose(
        race(lambda: contenders[who](x, y)), ctxdet.chi2_distance(x, y), rtol=1e-4
    )


@pytest.mark.parametrize("who", ["ctxdet", "chi2_kernel and NuSVC"])
def test_mmc_fit_of_2000_candidates(race, inputs, who):
    described, prior, true = people(inputs, 2000)
    kernel = ctxdet.chi2_kernel(described)
    gamma = 1 / ctxdet.chi2_distance(described).mean()

    def ours():
        fit = fit_hinge(ctxdet.chi2_kernel(described), prior, true, NU_SHARE)
        return kernel @ fit.coefficients + fit.alpha * prior + fit.bias

    def theirs():
        whole = pairwise.chi2_kernel(described, gamma=gamma) + np.outer(prior, prior)
        svm = NuSVC(nu=NU_SHARE * 2 * true.mean(), kernel="precomputed").fit(whole, true)
        return svm.decision_function(whole)

    margins = race(ours if who == "ctxdet" else theirs, once=who != "ctxdet")
    assert np.corrcoef(margins, ours())[0, 1] > 0.9999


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
@pytest.mark.parametrize("who", ["ctxdet", "VLFeat's dense SIFT alone"])
@pytest.mark.parametrize("size", ["500x375", "1080p", "24 MP"])
def test_rescoring_50_candidates(race, inputs, size, who):
    pixels, model = inputs.photo(size), inputs.rescorer
    found, grey = candidates(50, SIZES[size], model.classes_), grey_of(pixels)
    vlfeat = peers.VlfeatSift(grey.shape)
    assert model.needs_pixels
    assert len(race(lambda: model.rescore(pixels, found) if who == "ctxdet" else vlfeat(grey)))


@pytest.mark.simd
@pytest.mark.parametrize("who", ["ctxdet"])
@pytest.mark.parametrize("count", [1, 500, 5000])
def test_rescoring_candidates_with_every_cue(race, inputs, count, who):
    model = inputs.rescorer
    found = candidates(count, (500, 375), model.classes_)
    assert len(race(lambda: model.rescore(inputs.photos[0], found))) == count


@pytest.mark.simd
@pytest.mark.parametrize("who", ["ctxdet"])
@pytest.mark.parametrize("classes", ["1 class", "80 classes"])
@pytest.mark.parametrize("count", [1, 50, 5000])
def test_rescoring_candidates_by_box_cues(race, inputs, count, classes, who):
    model = inputs.box_rescorer(int(classes.split()[0]))
    found = candidates(count, (500, 375), model.classes_)
    assert model.cues_
    assert len(race(lambda: model.rescore((500, 375), found)))


@pytest.mark.parametrize("who", ["ctxdet", "DPM-style, by scikit-learn"])
@pytest.mark.parametrize("classes", ["1 class", "20 classes", "80 classes"])
def test_fitting_box_cues_and_rescoring(race, inputs, classes, who):
    """All of train, and then all of val."""
    (train, taught), (val, found) = (
        inputs.relabelled(name, int(classes.split()[0])) for name in ("train", "val")
    )

    def ours():
        return dict(ctxdet.Rescorer(cues=BOX_CUES).fit(train, taught).rescore_all(val, found))

    def theirs():
        return [dpm_style(train, val, taught | found, name) for name in train.classes]

    assert len(race(ours if who == "ctxdet" else theirs, once=True))
