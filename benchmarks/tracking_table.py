"""ByteTrack's IDF1 on a sequence's second half, after learning from its first."""

import argparse
import itertools
import runpy
from pathlib import Path

import numpy as np
from sklearn.linear_model import LogisticRegression
from trackers import ByteTrackTracker
from trackers.eval import box_iou, compute_identity_metrics

import ctxdet
from ctxdet.evaluation.text import points
from tables import print_row

_EXAMPLE = runpy.run_path(str(Path(__file__).parents[1] / "examples" / "track.py"))
_THRESHOLDS = (0.2, 0.4, 0.6, 0.7, 0.8, 0.9)


def idf1(video, detections, high=0.6, activation=0.7) -> float:
    """The defaults are the tracker's."""
    tracker = ByteTrackTracker(track_activation_threshold=activation, high_conf_det_threshold=high)
    frames = ((key, detections.get(key, ctxdet.Detections.empty())) for key in video.ids)
    true_ids, ids, overlaps = [], [], []
    for key, found in _EXAMPLE["tracked"](tracker, frames, list(video.classes)):
        truth = video[key].truth
        ious = box_iou(truth.xyxy, found.xyxy, "xyxy").reshape(len(truth), len(found))
        counts = ~truth.ignored
        excused = (ious[~counts] >= 0.5).any(axis=0) & ~(ious[counts] >= 0.5).any(axis=0)
        true_ids.append(video.origin.track_ids.get(key, np.zeros(0, int))[counts])
        ids.append(np.asarray(found.data.get("tracker_id", []), dtype=int)[~excused])
        overlaps.append(ious[counts][:, ~excused])
    return compute_identity_metrics(true_ids, ids, overlaps)["IDF1"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sequence", type=Path, help="with gt/gt.txt and det/det.txt")
    folder = parser.parse_args().sequence
    video = ctxdet.read_dataset(folder)
    found = ctxdet.read_detections(folder, video)
    first, second = video[: len(video) // 2], video[len(video) // 2 :]

    [curve] = ctxdet.evaluate(first, found, "voc").curves.values()
    platt = LogisticRegression().fit(curve.scores[:, None], curve.hits)
    calibrated = {
        key: own.with_scores(platt.predict_proba(own.scores[:, None])[:, 1])
        for key, own in found.items()
        if len(own)
    }
    pairs = itertools.combinations_with_replacement(_THRESHOLDS, 2)
    best = max(pairs, key=lambda pair: idf1(first, calibrated, *pair))
    model = ctxdet.Rescorer().fit(first, found)

    print_row("ByteTrack is given", "IDF1", header=True)
    print_row("the detector's raw scores", points(idf1(second, found)))
    print_row("those calibrated", points(idf1(second, calibrated)))
    print_row("and its thresholds tuned", points(idf1(second, calibrated, *best)))
    for name, move in (("ctxdet's scores", False), ("and its moved boxes", True)):
        rescored = dict(model.rescore_all(second, found, move_boxes=move))
        print_row(name, points(idf1(second, rescored)))


if __name__ == "__main__":
    main()
