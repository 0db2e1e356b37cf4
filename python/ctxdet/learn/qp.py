"""The duals of the nu-SVM and the one-class SVM. This is the one place that calls OSQP.

    minimise    a' Q a / 2,  with Q[i, j] = y[i] y[j] K[i, j]
    subject to  0 <= a <= 1, and the a of each sign of y add up to the same given total

OSQP is slow on a dense problem of thousands of variables, so it gets a working set of the worst
offenders against the optimality conditions at a time, until there are none. The core chooses them.
"""

import warnings
from dataclasses import dataclass
from threading import Lock

import numpy as np
import osqp
from scipy import sparse

import ctxdet._core as _core
from ctxdet._utils.arrays import Floats, Ints
from ctxdet._utils.parallel import stop_if_abandoned
from ctxdet.errors import ConvergenceWarning

_WORKING_SET = 48
_STALLS = 8
_ACCURACY, _FINEST_ACCURACY = 0.02, 1e-7  # of a subproblem, whose steepest slope is 1
# A nearly singular kernel needs finer answers. The sign is rounds that make too little progress.
_PATIENCE, _PROGRESS = 10, 0.8
_ANSWERED = (
    osqp.SolverStatus.OSQP_SOLVED,
    osqp.SolverStatus.OSQP_SOLVED_INACCURATE,
    osqp.SolverStatus.OSQP_MAX_ITER_REACHED,
)

# OSQP swaps the process's Ctrl-C handler while it runs, which two threads must not do at once.
_solving = Lock()


@dataclass(frozen=True)
class DualSolution:
    """Attributes:
    coefficients: a * y, so that the decision function is `K @ coefficients` plus a constant.
    levels: for each sign of y, what y * (K @ coefficients) equals on its margin.
    violation: the largest breach of the optimality conditions, in the same units.
    """

    coefficients: Floats
    levels: dict[int, float]
    violation: float
    converged: bool
    rounds: int


def solve_dual(
    kernel: Floats,
    signs: Ints,
    total: float,
    tolerance: float = 1e-3,
    max_rounds: int | None = None,
    linear: Floats | None = None,
) -> DualSolution:
    """Warns unless the violation ends within `tolerance` times the margin (or 1, if less).

    K is `kernel`, plus the outer product of any `linear` feature.
    """
    size, present = min(_WORKING_SET, len(signs)), np.unique(signs).tolist()
    linear = np.zeros(len(signs)) if linear is None else linear
    sets = _core.WorkingSets(np.ascontiguousarray(kernel, np.float32), linear, signs, total, size)
    solver, rounds, stalls = _solver(size), 0, 0
    accuracy, lowest, last_change = _ACCURACY, np.inf, 0
    max_rounds = 200 + len(signs) if max_rounds is None else max_rounds
    while True:
        stop_if_abandoned()
        levels = {sign: sets.levels[sign > 0] for sign in present}
        margin = sum(levels.values()) / len(levels)
        converged = sets.violation <= tolerance * min(max(margin, 0.01), 1)
        if converged or rounds >= max_rounds or stalls >= _STALLS:
            break
        rounds += 1
        solver.update(**sets.next())
        with _solving:
            answer = solver.solve(raise_error=False)
        if answer.info.status_val == osqp.SolverStatus.OSQP_SIGINT:
            raise KeyboardInterrupt
        moved = answer.info.status_val in _ANSWERED and sets.step(answer.x, answer.y)
        stalls = 0 if moved else stalls + 1
        if sets.violation < _PROGRESS * lowest:
            lowest, last_change = sets.violation, rounds
        elif stalls or rounds - last_change >= _PATIENCE:
            accuracy, last_change = max(accuracy / 4, _FINEST_ACCURACY), rounds
            solver.update_settings(eps_abs=accuracy)
    if not converged:
        warnings.warn(
            f"the SVM stopped after {rounds} working sets, {sets.violation:.2g} from optimal",
            ConvergenceWarning,
            stacklevel=2,
        )
    return DualSolution(signs * sets.amounts, levels, sets.violation, converged, rounds)


def _solver(size: int) -> osqp.OSQP:
    """Setting one up takes longer than a solve, so each round only updates its numbers."""
    solver = osqp.OSQP(algebra="builtin")
    solver.setup(
        sparse.csc_matrix(np.triu(np.ones((size, size)) + np.eye(size))),
        np.zeros(size),
        sparse.csc_matrix(np.vstack([np.eye(size), np.ones((2, size))])),
        np.append(-np.ones(size), [0, 0]),
        np.append(np.ones(size), [0, 0]),
        rho=0.5,
        eps_abs=_ACCURACY,
        eps_rel=0,
        max_iter=2000,
        check_termination=5,
        check_dualgap=False,
        adaptive_rho_interval=40,  # by iterations, not time, so that runs repeat
        warm_starting=False,
        scaling=0,
        verbose=False,
    )
    return solver
