"""Prints a figure from each part of ctxdet as JSON: flushed_denormals.py FOLDER [flush].

A program of its own, since the mode lasts, passes to new threads, and can crash a library.
"""

import json
import sys
from pathlib import Path

import numpy as np
import torch

import ctxdet
from ctxdet import features, report, scenes

folder, flush = Path(sys.argv[1]), "flush" in sys.argv[2:]
faint = np.random.default_rng(0).normal(size=(70, 90))
faint[::2] *= 1e-310  # denormal, so it must be made first
torch.set_flush_denormal(flush)
figures = {"flushing": float(faint[0, 0] * 1.0 == 0)}

figures["best_box"] = ctxdet.best_box(faint).score
figures["best_boxes"] = sum(found.score for found in ctxdet.best_boxes(faint, 3, context=-faint))
figures["chi2"] = float(ctxdet.chi2_kernel(abs(faint)).mean())
figures["sift"] = float(features.dense_sift(np.pad(abs(faint[::-1]), 20))[0].mean())

train, val = scenes.generate(40, seed=0), scenes.generate(20, seed=1)
words = features.SiftWords(32, bin_sizes=(2,)).fitted(train.dataset[:10])
results = {"given": val.detections}
for name, detector in {
    "localizer": ctxdet.Localizer(features=words, cost=1, theta=0.7),
    "hog": ctxdet.HogDetector(),
}.items():
    results[name] = dict(detector.fit(train.dataset[:16]).detect_all(val.dataset))
for name, rescorer in {
    "default": ctxdet.Rescorer(features=words),
    "paper": ctxdet.Rescorer("paper", features=words, directions=4, d=0.1),
}.items():
    rescorer.fit(train.dataset, train.detections)
    results[name] = dict(rescorer.rescore_all(val.dataset, val.detections))

for name, detections in results.items():
    for metric in ("voc", "coco"):
        figures[f"{name} {metric}"] = ctxdet.evaluate(val.dataset, detections, metric).mean_ap
before, after = (ctxdet.evaluate(val.dataset, results[name]) for name in ("given", "default"))
report.write_report(folder / "report.html", val.dataset, after, before)
print(json.dumps(figures))
