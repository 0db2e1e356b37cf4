"""The pooled precision-recall curve, with a threshold that the reader can move."""

import json
from collections.abc import Mapping
from html import escape
from typing import Any

import numpy as np

from ctxdet.evaluation.operating_point import best_step
from ctxdet.evaluation.precision import Curve, Steps
from ctxdet.report import markup

_POSITIONS = 300  # of the slider, by objects found and again by boxes kept
_LEFT, _TOP, _WIDTH, _HEIGHT = 48, 10, 340, 260  # of the plot, within the picture
_COLOURS = ("#777777", "#0072b2")
_ROWS = ("threshold", "objects found", "objects missed", "false alarms", "precision", "recall")


def explorer(curves: Mapping[str, Curve]) -> str:
    """The slider sets the last curve's threshold. An earlier curve follows, to the same recall."""
    objects = max(1, int([*curves.values()][-1].objects.sum()))
    sides = [curve.steps() for curve in curves.values()]
    best = best_step(sides[-1], objects)
    positions = np.union1d(_spread(sides[-1]), [best])[::-1].tolist()  # from low thresholds up
    steps = [_figures(sides, step, objects) for step in positions]
    start = positions.index(best)

    cells = np.reshape(steps[start]["cells"], (len(_ROWS), -1)).tolist()
    rows = [[name, *own] for name, own in zip(_ROWS, cells, strict=True)]
    header = ["", *(f"{name}, at equal recall" for name in [*curves][:-1]), [*curves][-1]]
    encoded = escape(json.dumps(steps, separators=(",", ":")))
    slider = (
        f'<label>Threshold <strong id="threshold-label">{steps[start]["label"]}</strong>'
        f'<input type="range" id="threshold" min="0" max="{len(steps) - 1}" value="{start}" '
        f'autocomplete="off" data-steps="{encoded}"></label>'
    )
    plot = _plot(dict(zip(curves, sides, strict=True)), steps[start]["markers"], objects)
    counts = markup.table(header, rows, 'id="counts"')
    return f'<div class="beside"><div>{plot}</div><div>{slider}{counts}</div></div>'


def _spread(steps: Steps) -> list[int]:
    """Some of the steps, which lie thickest where a threshold is likely to be set."""
    found, last = int(steps.found[-1]), len(steps.kept) - 1
    by_found = np.searchsorted(steps.found, np.linspace(1, found, _POSITIONS))
    by_kept = np.searchsorted(steps.kept, np.linspace(found / 2, 2 * found, _POSITIONS))
    tail = np.geomspace(max(1, by_kept[-1]), max(1, last), _POSITIONS // 10).astype(int)
    return np.unique(np.r_[by_found, by_kept, tail, last].clip(min(1, last), last)).tolist()


def _figures(sides: list[Steps], step: int, objects: int) -> dict[str, Any]:
    found = sides[-1].found[step]
    followers = (min(np.searchsorted(own.found, found), len(own.found) - 1) for own in sides[:-1])
    columns, markers = [], []
    for side, own in zip(sides, [*followers, step], strict=True):
        score, kept, found = (column[own] for column in side)
        counts = (f"{count:,}" for count in (found, objects - found, kept - found))
        shares = (f"{share:.1%}" for share in (found / kept if kept else 1, found / objects))
        columns.append([f"{score:.4g}", *counts, *shares])
        markers.append(_point(side, own, objects))
    cells = [cell for row in zip(*columns, strict=True) for cell in row]
    return {"label": columns[-1][0], "cells": cells, "markers": markers}


def _point(steps: Steps, step: int, objects: int) -> tuple[float, float]:
    kept, found = int(steps.kept[step]), int(steps.found[step])
    x, y = found / objects * _WIDTH, (1 - found / kept if kept else 0) * _HEIGHT
    return round(_LEFT + x, 1), round(_TOP + y, 1)


def _plot(sides: Mapping[str, Steps], markers: list[tuple[float, float]], objects: int) -> str:
    bottom, parts = _TOP + _HEIGHT, []
    for share in np.linspace(0, 1, 6):
        x, y = _LEFT + share * _WIDTH, bottom - share * _HEIGHT
        parts.append(
            f'<path d="M{x:g} {_TOP}v{_HEIGHT}M{_LEFT} {y:g}h{_WIDTH}" stroke="#e6e9ec"/>'
            f'<text x="{x:g}" y="{bottom + 16}" text-anchor="middle">{100 * share:.0f}</text>'
            f'<text x="{_LEFT - 5}" y="{y + 4:g}" text-anchor="end">{100 * share:.0f}</text>'
        )
    drawn = zip(sides.items(), _COLOURS[-len(sides) :], markers, strict=True)
    for line, ((name, steps), colour, (x, y)) in enumerate(drawn):
        points = " ".join("{},{}".format(*_point(steps, step, objects)) for step in _spread(steps))
        parts.append(
            f'<polyline points="{points}" fill="none" stroke="{colour}" stroke-width="2"/>'
            f'<circle cx="{x}" cy="{y}" r="5" fill="{colour}"/><text x="{_LEFT + 10}" '
            f'y="{bottom - 30 + 18 * line}" fill="{colour}" font-weight="600">{escape(name)}</text>'
        )
    return (
        f'<svg id="pooled" viewBox="0 0 {_LEFT + _WIDTH + 14} {bottom + 38}" role="img" '
        f'aria-label="Precision against recall">{"".join(parts)}'
        f'<text x="{_LEFT + _WIDTH / 2}" y="{bottom + 34}" text-anchor="middle">recall, %</text>'
        f'<text transform="translate(12 {_TOP + _HEIGHT / 2}) rotate(-90)" text-anchor="middle">'
        "precision, %</text></svg>"
    )
