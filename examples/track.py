"""Rescores a MOTChallenge sequence's detections frame by frame, and feeds them to ByteTrack.

    pip install trackers
    ctxdet train-rescorer LABELLED_SEQUENCE --detections LABELLED_SEQUENCE -o camera.ctxdet
    python examples/track.py camera.ctxdet SEQUENCE tracks.txt

A tracker's thresholds assume that scores are probabilities, which rescored ones are.
"""

import argparse
from collections.abc import Iterable, Iterator
from pathlib import Path

from trackers import ByteTrackTracker

import ctxdet
from ctxdet.adapters import from_supervision, to_supervision

Frames = Iterable[tuple[str, ctxdet.Detections]]


def rescored(rescorer: ctxdet.Rescorer, video: ctxdet.Dataset, candidates: Frames) -> Frames:
    """One frame at a time, as they would come from a camera."""
    for key, found in candidates:
        image = video[key].image if rescorer.needs_pixels else video[key].size
        yield key, rescorer.rescore(image, found, move_boxes=True)


def tracked(
    tracker: ByteTrackTracker, frames: Frames, classes: list[str]
) -> Iterator[tuple[str, ctxdet.Detections]]:
    for key, found in frames:
        tracks = tracker.update(to_supervision(found, classes))
        tracks.tracker_id += 1  # MOT counts from 1, and this tracker gives -1 until it is sure
        yield key, from_supervision(tracks[tracks.tracker_id > 0], classes)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("model", type=Path)
    parser.add_argument("sequence", type=Path, help="a folder with seqinfo.ini and det/det.txt")
    parser.add_argument("output", type=Path)
    arguments = parser.parse_args()
    rescorer = ctxdet.load(arguments.model)
    video = rescorer.named(ctxdet.read_dataset(arguments.sequence))
    found = ctxdet.read_detections(arguments.sequence, video)
    candidates = ((key, found.get(key, ctxdet.Detections.empty())) for key in video.ids)

    frames = rescored(rescorer, video, candidates)
    tracks = tracked(ByteTrackTracker(), frames, list(video.classes))
    ctxdet.write_detections(tracks, arguments.output, video)


if __name__ == "__main__":
    main()
