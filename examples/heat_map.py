"""Finds the hot spots of a heat map, each as the provably best box."""

import numpy as np

import ctxdet

y, x = np.mgrid[:240, :320]
heat = np.random.default_rng(0).uniform(0, 0.3, y.shape)
for centre_x, centre_y, radius in ((80, 70, 30), (230, 160, 18)):
    heat += np.exp(-((x - centre_x) ** 2 + (y - centre_y) ** 2) / radius**2)

# Cells above the threshold pull the box outwards, and those below push it in.
for found in ctxdet.best_boxes(heat, k=5, max_iou=0, threshold=0.5, min_score=30):
    print(f"box {found.box}, score {found.score:.0f}")
