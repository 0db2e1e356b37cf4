import lightgbm
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import pairwise
from sklearn.svm import NuSVC, OneClassSVM

import ctxdet
from ctxdet import _core
from ctxdet.errors import ConvergenceWarning
from ctxdet.learn.calibration import fit_platt
from ctxdet.learn.design import Design
from ctxdet.learn.forest import Forest
from ctxdet.learn.kernels import Nystrom
from ctxdet.learn.linear import fit_logistic
from ctxdet.learn.mkl import updated_weights
from ctxdet.learn.qp import solve_dual
from ctxdet.rescore.paper.confidence import Ambiguity, ambiguous
from ctxdet.rescore.paper.hinge import fit_hinge
from ctxdet.rescore.report import context_risk


def problem(count, seed=0):
    random = np.random.default_rng(seed)
    true = np.arange(count) % 4 == 0
    histograms = random.dirichlet(np.full(30, 0.5), count)
    histograms[true, :4] *= 3
    return histograms, -np.logaddexp(0, -random.normal(true - 1.0, 1.5)), true


@given(
    st.integers(0, 999),
    st.integers(1, 30),
    st.integers(1, 30),
    st.integers(1, 140),
    st.sampled_from([1e-5, 1, 1e6]),
)
def test_chi2_agrees_with_scikit_learn(seed, rows, columns, dimension, scale):
    random = np.random.default_rng(seed)
    x, y = (
        scale * np.maximum(0, random.normal(size=(n, dimension))).astype("f")
        for n in (rows, columns)
    )
    np.testing.assert_allclose(
        ctxdet.chi2_distance(x, y), -pairwise.additive_chi2_kernel(x, y), rtol=1e-5
    )


def test_chi2_is_the_same_on_any_number_of_threads_and_by_symmetry():
    x = problem(900)[0]
    with ctxdet.workers(1):
        alone = ctxdet.chi2_distance(x)
    with ctxdet.workers(3):
        assert np.array_equal(ctxdet.chi2_distance(x), alone)
        np.testing.assert_allclose(ctxdet.chi2_distance(x, x.copy()), alone, rtol=1e-5)
    assert np.array_equal(alone, alone.T)
    assert not alone.diagonal().any()
    np.testing.assert_allclose(
        ctxdet.chi2_kernel(x), pairwise.chi2_kernel(x, gamma=1 / alone.mean()), rtol=1e-4
    )


@pytest.mark.parametrize("bad", [[[-1, 0]], [[np.nan, 0]], [[1, 2, 3]], [1, 2]])
def test_chi2_refuses_bad_rows(bad):
    with pytest.raises(ctxdet.InputError):
        ctxdet.chi2_distance([[1, 2]], bad)


@pytest.mark.parametrize("count", [12, 100, 700])
@pytest.mark.parametrize("share", [0.2, 0.85])
def test_mmc_agrees_with_nu_svc(count, share):
    histograms, prior, true = problem(count)
    kernel = ctxdet.chi2_kernel(histograms)
    fit = fit_hinge(kernel, prior, true, share)
    whole = kernel + np.outer(prior, prior)
    svm = NuSVC(nu=share * 2 * true.mean(), kernel="precomputed", tol=1e-7).fit(whole, true)
    assert fit.solution.converged
    margins = kernel @ fit.coefficients + fit.alpha * prior + fit.bias
    np.testing.assert_allclose(margins, svm.decision_function(whole), atol=0.02)
    assert fit.alpha == pytest.approx(svm.dual_coef_[0] @ prior[svm.support_], abs=0.01)


@pytest.mark.parametrize("nu", [0.1, 0.6])
def test_one_class_svm_agrees_with_scikit_learn(nu):
    kernel = ctxdet.chi2_kernel(problem(400)[0])
    solution = solve_dual(kernel, np.ones(400, dtype=int), nu * 400)
    expected = (
        OneClassSVM(kernel="precomputed", nu=nu, tol=1e-7).fit(kernel).decision_function(kernel)
    )
    np.testing.assert_allclose(
        kernel @ solution.coefficients - solution.levels[1], expected, atol=5e-3
    )


@pytest.mark.parametrize("dimension", [1, 2, 8])
@pytest.mark.parametrize("count", [30, 600])
def test_nearly_singular_kernels_converge(count, dimension):
    random = np.random.default_rng(dimension)
    points = random.normal(size=(count, dimension))
    points[: count // 3] = points[-(count // 3) :]
    true = points[:, 0] + random.normal(size=count) > 0.5
    kernel = np.exp(-((points[:, None] - points) ** 2).mean(axis=2) / 2)
    assert fit_hinge(kernel, random.normal(size=count), true, 0.85).solution.converged
    assert solve_dual(kernel, np.ones(count, dtype=int), count / 2).converged


def test_identical_candidates_converge():
    true = np.arange(300) % 3 == 0
    assert fit_hinge(np.ones((300, 300), "f"), np.zeros(300), true, 0.5).solution.converged


def test_an_unconverged_fit_says_so():
    histograms, _, true = problem(600)
    with pytest.warns(ConvergenceWarning, match="from optimal"):
        solution = solve_dual(
            ctxdet.chi2_kernel(histograms), np.where(true, 1, -1), 60, max_rounds=1
        )
    assert not solution.converged


def test_the_ambiguous_set_follows_equations_11_and_14():
    between = np.array([[1.0, 9, 11], [5, 4, 2.5]])
    assert [side.tolist() for side in ambiguous(between, 0.1)] == [
        [True, False],
        [True, False, False],
    ]
    assert [side.tolist() for side in ambiguous(between, 0.2)] == [
        [True, True],
        [True, False, True],
    ]


def test_confidence_is_lowest_where_the_classes_mix():
    random = np.random.default_rng(0)
    true = np.arange(300) % 2 == 0
    points = random.normal(0, 0.3, (300, 2))
    points[100:, 0] += np.where(true[100:], 6, -6)
    ambiguity = Ambiguity("gaussian", points.astype("f"), true)
    confidence = ambiguity.fit(np.arange(300), d=0.005, nu=0.2)
    np.testing.assert_allclose(confidence.function(points).clip(0), confidence.values, atol=1e-3)
    assert confidence.values[:100].mean() < 0.1 < 0.7 < confidence.values[100:].min()
    assert confidence.confident.tolist() == list(range(100, 300))
    for d in (0, 1):  # off, and swallowing both classes
        assert ambiguity.fit(np.arange(300), d, 0.2) is None


def test_context_risk_counts_pairs():
    scores, true = np.random.default_rng(0).integers(5, size=40), np.arange(40) < 15
    assert context_risk(scores, true) == pytest.approx(np.mean(scores[true, None] <= scores[~true]))


def test_logistic_fit_agrees_with_scikit_learn():
    features, _, true = problem(300)
    counts = np.linspace(0.5, 2, 300)
    expected = LogisticRegression(C=30, fit_intercept=False, tol=1e-10).fit(features, true, counts)
    fit = fit_logistic(features, true, np.full(30, 30.0), counts=counts)
    assert fit.converged
    np.testing.assert_allclose(fit.weights, expected.coef_[0], atol=0.05)


def test_nystrom_features_give_the_centred_kernel():
    points = np.random.default_rng(0).normal(size=(60, 5))
    nystrom = Nystrom.of(points)
    centring = np.eye(60) - 1 / 60
    kernel = centring @ pairwise.rbf_kernel(points, gamma=1 / nystrom.basis.width) @ centring
    features = nystrom(points)
    np.testing.assert_allclose(features @ features.T, kernel * 60 / kernel.trace(), atol=1e-3)
    weights = np.ones(features.shape[1])
    np.testing.assert_allclose(nystrom.expansion(weights)(points), features @ weights, atol=1e-3)


def test_a_design_in_blocks_fits_as_its_matrix_does():
    features, _, true = problem(300)
    parts = ({"a": part[:, :29], "b": part[:, 29]} for part in np.array_split(features, 4))
    design = Design.stacked(parts, len(features))
    weights, _ = design.fit(true, {"a": 3.0, "b": 0.1})
    expected = fit_logistic(features, true, np.array([3.0] * 29 + [0.1])).weights
    assert [*weights["a"], *weights["b"]] == expected.tolist()
    np.testing.assert_allclose(design.margins(weights, "ab"), features @ expected, atol=1e-5)


@pytest.mark.parametrize("count", [1, 17, 3000])
def test_the_core_evaluates_lightgbms_trees_and_splits_them_among_the_columns(count, monkeypatch):
    random, boosters, train = np.random.default_rng(0), [], lightgbm.train
    monkeypatch.setattr(
        lightgbm, "train", lambda *given: boosters.append(train(*given)) or boosters[0]
    )
    rows, fresh = np.round(256 * random.normal(size=(2, 3000, 6))).astype("f") / 256
    targets = expit(3 * rows[:, 0] * rows[:, 1] + rows[:, 2])
    forest = Forest.grown(rows, targets, np.ones(3000), np.zeros(3000))
    sums = forest(fresh[:count]).ravel()
    assert np.ptp(sums - boosters[0].predict(fresh[:count], raw_score=True)) < 1e-4
    parts = forest.contributions(fresh[:count])
    np.testing.assert_allclose(parts.sum(axis=1), sums, atol=1e-4)
    assert np.abs(parts[:, :3]).sum() > 3 * np.abs(parts[:, 3:]).sum()


def test_platt_scaling_finds_the_log_odds_and_never_turns_the_order():
    random = np.random.default_rng(0)
    margins = random.normal(size=20_000)
    hits = random.random(len(margins)) < expit(3 * margins - 1)
    assert fit_platt(margins, hits) == pytest.approx((3, -1), abs=0.1)
    reversed_fit = fit_platt(-margins, hits)
    assert reversed_fit.slope > 0
    assert reversed_fit(-margins).mean() == pytest.approx(hits.mean(), abs=1e-3)


def test_kernel_weights_minimise_the_penalty():
    norms = np.array([4.0, 1, 0.1])
    best = updated_weights(norms)
    for guess in np.random.default_rng(0).random((200, 3)):
        rival = updated_weights(guess)  # any other weights of the same norm
        assert np.sum(norms / best) <= np.sum(norms / rival)


@pytest.mark.parametrize("shape", [(0, 3), (1, 1), (7, 16), (1100, 37), (1500, 2001)])
def test_the_logistic_loss_matches_its_definition_on_any_threads(shape):
    random = np.random.default_rng(0)
    features, weights = (
        random.normal(size=shape).astype("f"),
        random.normal(size=shape[1]).astype("f"),
    )
    targets, offsets = random.random((2, shape[0]))
    counts = random.integers(0, 5, shape[0])
    margins = features.astype(float) @ weights + offsets
    single, three = (
        _core.logistic_loss(features, targets, counts, offsets, weights, n) for n in (1, 3)
    )
    assert single[0] == pytest.approx(counts @ (np.logaddexp(0, margins) - targets * margins), 1e-5)
    np.testing.assert_allclose(
        single[1], (counts * (expit(margins) - targets)) @ features, atol=2e-3
    )
    assert (single[0], single[1].tolist()) == (three[0], three[1].tolist())
