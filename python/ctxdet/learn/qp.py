"""The duals of the nu-SVM and the one-class SVM. This is the one place that calls OSQP.

    minimise    a' Q a / 2,  with Q[i, j] = y[i] y[j] K[i, j]
    subject to  0 <= a <= 1, and the a of each sign of y add up to the same given total

OSQP is slow on a dense problem of thousands of variables, so it gets a working set of the worst
offenders against the optimality conditions at a time, until there are none.
"""

import warnings
from dataclasses import dataclass
from threading import Lock

import numpy as np
import osqp
from scipy import sparse

from ctxdet._utils.arrays import Floats, Ints
from ctxdet._utils.parallel import stop_if_abandoned
from ctxdet.errors import ConvergenceWarning

_WORKING_SET = 128
_SNAP = 1e-9
_STALLS = 8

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
) -> DualSolution:
    """Warns unless the violation ends within `tolerance` times the margin (or 1, if less)."""
    groups: dict[int, Ints] = {
        int(sign): np.flatnonzero(signs == sign) for sign in np.unique(signs)
    }
    amounts = np.zeros(len(signs))
    for members in groups.values():
        amounts[members] = np.clip(total - np.arange(len(members)), 0, 1)
    gradient = signs * _combine(kernel, np.flatnonzero(amounts), (signs * amounts)[amounts > 0])

    chosen: Ints = np.empty(0, dtype=np.intp)
    rounds = stalls = 0
    max_rounds = 200 + len(signs) if max_rounds is None else max_rounds
    while True:
        stop_if_abandoned()
        levels, violations = zip(
            *(_level(amounts[m], gradient[m]) for m in groups.values()), strict=True
        )
        violation = max(violations)
        converged = violation <= tolerance * np.clip(np.mean(levels), 0.01, 1)
        if converged or rounds >= max_rounds or stalls >= _STALLS:
            break
        rounds += 1
        chosen = _working_set(groups, amounts, gradient, chosen)
        own = signs[chosen]
        block = kernel[np.ix_(chosen, chosen)] * np.outer(own, own).astype(float)
        accuracy = 0.05 * violation / 4**stalls
        step = _best_step(block, gradient[chosen], amounts[chosen], own, accuracy)
        moved = np.flatnonzero(step)
        stalls = 0 if len(moved) else stalls + 1
        updated = amounts[chosen] + step
        amounts[chosen] = np.where(np.abs(updated - 0.5) > 0.5 - _SNAP, np.round(updated), updated)
        gradient += signs * _combine(kernel, chosen[moved], (own * step)[moved])
    if not converged:
        warnings.warn(
            f"the SVM stopped after {rounds} working sets, {violation:.2g} from optimal",
            ConvergenceWarning,
            stacklevel=2,
        )
    by_sign = dict(zip(groups, levels, strict=True))
    return DualSolution(signs * amounts, by_sign, violation, bool(converged), rounds)


def _combine(kernel: Floats, rows: Ints, weights: Floats) -> Floats:
    """A weighted sum of the kernel's rows, in double precision and little memory."""
    total = np.zeros(len(kernel))
    for start in range(0, len(rows), 32):
        total += weights[start : start + 32] @ kernel[rows[start : start + 32]].astype(float)
    return total


def _level(amounts: Floats, gradient: Floats) -> tuple[float, float]:
    """One group's multiplier, and how far the group is from optimal.

    At the optimum, no variable that can fall has a higher gradient than one that can rise.
    """
    can_fall, can_rise = amounts > 0, amounts < 1
    highest = gradient[can_fall].max(initial=gradient.min())
    lowest = gradient[can_rise].min(initial=gradient.max())
    free = can_fall & can_rise
    level = gradient[free].mean() if free.any() else (highest + lowest) / 2
    return float(level), float(highest - lowest)


def _working_set(groups: dict[int, Ints], amounts: Floats, gradient: Floats, last: Ints) -> Ints:
    """The worst offenders, and some of the last set's free variables, which stops zigzagging."""
    if len(amounts) <= _WORKING_SET:
        return np.arange(len(amounts))
    kept = last[(amounts[last] > 0) & (amounts[last] < 1)][: _WORKING_SET // 3]
    share = (_WORKING_SET - len(kept)) // (2 * len(groups))
    fresh = []
    for members in groups.values():
        ranked = members[np.argsort(gradient[members], kind="stable")]
        fresh += [ranked[amounts[ranked] < 1][:share], ranked[amounts[ranked] > 0][-share:]]
    offenders = np.unique(np.concatenate(fresh))
    return np.concatenate([offenders, np.setdiff1d(kept, offenders)])


def _best_step(
    block: Floats, gradient: Floats, amounts: Floats, signs: Ints, accuracy: float
) -> Floats:
    """The change to the working set's variables. It is feasible, and never raises the objective."""
    members = np.unique(signs)[:, None] == signs
    # Steps keep each group's sum, so taking out the group means changes only the conditioning.
    centring = np.eye(len(signs)) - members.T @ (members / members.sum(axis=1, keepdims=True))
    slope, hessian = centring @ gradient, centring @ block @ centring
    hessian += (1e-6 * np.abs(block).max() + 1e-12) * np.eye(len(signs))  # the kernel was rounded
    unit = max(np.abs(slope).max(), 1e-300)  # OSQP's tolerances then mean the same in every round
    level = np.zeros(len(members))
    solver = osqp.OSQP(algebra="builtin")
    solver.setup(
        sparse.csc_matrix(np.triu(hessian)),
        slope / unit,
        sparse.csc_matrix(np.vstack([np.eye(len(signs)), members])),
        np.append(-amounts / unit, level),
        np.append((1 - amounts) / unit, level),
        eps_abs=accuracy / unit * 0.1,
        eps_rel=0,
        max_iter=2000,
        check_termination=10,
        check_dualgap=False,
        adaptive_rho_interval=20,  # by iterations, not time, so that runs repeat
        scaling=0,
        verbose=False,
    )
    with _solving:
        result = solver.solve(raise_error=False)
    status = osqp.SolverStatus(result.info.status_val)
    if status == status.OSQP_SIGINT:
        raise KeyboardInterrupt
    if status not in (
        status.OSQP_SOLVED,
        status.OSQP_SOLVED_INACCURATE,
        status.OSQP_MAX_ITER_REACHED,
    ):
        return np.zeros(len(signs))

    # ADMM only nears the constraints. Its multipliers say which bounds hold.
    bound = result.y[: len(signs)]
    target = np.where(np.abs(bound) > 1e-9, bound > 0, np.clip(amounts + unit * result.x, 0, 1))
    for member in members:
        target[member] = _with_sum(target[member], amounts[member].sum())
    step = target - amounts
    descent, curvature = -float(slope @ step), float(step @ hessian @ step)
    if descent <= 0:
        return np.zeros(len(signs))
    return step if curvature < 1.5 * descent else step * descent / curvature


def _with_sum(values: Floats, total: float) -> Floats:
    """`values` nudged within 0 to 1 to add up to `total`. Those at a bound move last."""
    excess = values.sum() - total
    room = values if excess > 0 else 1 - values
    inner = room * ((values > 0) & (values < 1))
    room = inner if inner.sum() >= abs(excess) else room
    return values - excess * room / max(room.sum(), 1e-300)
