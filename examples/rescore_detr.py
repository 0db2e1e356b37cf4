"""Runs DETR on a dataset's two splits, learns to rescore it on one, and tests on the other.

    python examples/rescore_detr.py VOC2007 --images 500

It needs the `examples` extra.
"""

import argparse

import torch
from transformers import AutoImageProcessor, AutoModelForObjectDetection

import ctxdet
from ctxdet.adapters import from_transformers
from ctxdet.data.images import load_image, to_rgb

# COCO's names that differ from VOC's.
RENAMED = {
    "airplane": "aeroplane",
    "couch": "sofa",
    "dining table": "diningtable",
    "motorcycle": "motorbike",
    "potted plant": "pottedplant",
    "tv": "tvmonitor",
}
MODEL = "facebook/detr-resnet-50"


class Detr:
    def __init__(self, classes: tuple[str, ...]) -> None:
        size = {"shortest_edge": 480, "longest_edge": 1333}
        self.processor = AutoImageProcessor.from_pretrained(MODEL, size=size)
        self.network = AutoModelForObjectDetection.from_pretrained(MODEL).eval()
        self.names = {
            i: RENAMED.get(name, name) for i, name in self.network.config.id2label.items()
        }
        self.classes = classes

    @torch.inference_mode()
    def __call__(self, sample: ctxdet.Sample) -> ctxdet.Detections:
        pixels = to_rgb(load_image(sample.image)).copy()
        outputs = self.network(**self.processor(images=pixels, return_tensors="pt"))
        # A low threshold: context can only raise the candidates that it is given.
        [result] = self.processor.post_process_object_detection(outputs, 0.01, [pixels.shape[:2]])
        found = from_transformers(result, self.names)
        return found[[label in self.classes for label in found.labels]]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset")
    parser.add_argument("--images", type=int, help="how many to take from each split")
    arguments = parser.parse_args()
    train, val = (
        ctxdet.read_dataset(arguments.dataset, split)[: arguments.images]
        for split in ("train", "val")
    )
    detr = Detr(train.classes)
    candidates = {sample.id: detr(sample) for sample in train}

    rescorer = ctxdet.Rescorer().fit(train, candidates)
    print(rescorer.summary())

    before = {sample.id: detr(sample) for sample in val}
    after = {sample.id: rescorer.rescore(sample.image, before[sample.id]) for sample in val}
    for name, detections in (("DETR", before), ("DETR rescored", after)):
        print(f"{name}: mean AP {100 * ctxdet.evaluate(val, detections).mean_ap:.1f}")


if __name__ == "__main__":
    main()
