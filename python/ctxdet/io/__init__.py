"""Reading and writing datasets and detections as VOC, COCO, YOLO and MOT files."""

from ctxdet.io.datasets import read_dataset, write_dataset
from ctxdet.io.result_writing import write_detections
from ctxdet.io.results import read_detections

__all__ = ["read_dataset", "read_detections", "write_dataset", "write_detections"]
