"""Reading and writing datasets and detections as VOC, COCO and YOLO files."""

from ctxdet.formats.datasets import read_dataset, write_dataset
from ctxdet.formats.results import detections_format, read_detections, write_detections

__all__ = [
    "detections_format",
    "read_dataset",
    "read_detections",
    "write_dataset",
    "write_detections",
]
