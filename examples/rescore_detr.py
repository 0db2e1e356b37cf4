"""Runs DETR on a dataset's two splits, learns to rescore it on one, and tests on the other.

    python examples/rescore_detr.py VOC2007 --images 500

It needs the `deep` extra.
"""

import argparse

import torch
from transformers import AutoModelForObjectDetection

import ctxdet
from ctxdet.adapters import from_transformers
from ctxdet.images import load_image, resize, to_rgb

# COCO's names that differ from VOC's.
RENAMED = {
    "airplane": "aeroplane",
    "couch": "sofa",
    "dining table": "diningtable",
    "motorcycle": "motorbike",
    "potted plant": "pottedplant",
    "tv": "tvmonitor",
}
MEAN, DEVIATION = torch.tensor([0.485, 0.456, 0.406]), torch.tensor([0.229, 0.224, 0.225])


@torch.inference_mode()
def detect(detr, sample: ctxdet.Sample, classes: tuple[str, ...]) -> ctxdet.Detections:
    width, height = sample.size
    scale = 480 / min(width, height)
    pixels = resize(to_rgb(load_image(sample.image)), (round(scale * width), round(scale * height)))
    output = detr(((torch.tensor(pixels) / 255 - MEAN) / DEVIATION).permute(2, 0, 1)[None])
    scores, labels = output.logits[0].softmax(-1)[:, :-1].max(-1)
    centres, sides = output.pred_boxes[0].split(2, dim=1)
    boxes = torch.hstack([centres - sides / 2, centres + sides / 2]) * torch.tensor(sample.size * 2)

    names = {number: RENAMED.get(name, name) for number, name in detr.config.id2label.items()}
    found = from_transformers({"boxes": boxes, "scores": scores, "labels": labels}, names)
    # A low threshold: context can only raise the candidates that it is given.
    return found[(found.scores >= 0.01) & [label in classes for label in found.labels]]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset")
    parser.add_argument("--images", type=int, help="how many to take from each split")
    arguments = parser.parse_args()
    train, val = (ctxdet.read_dataset(arguments.dataset, split)[: arguments.images] for split in ("train", "val"))
    detr = AutoModelForObjectDetection.from_pretrained("facebook/detr-resnet-50").eval()
    candidates = {sample.id: detect(detr, sample, train.classes) for sample in train}

    rescorer = ctxdet.Rescorer().fit(train, candidates)
    print(rescorer.summary())

    before = {sample.id: detect(detr, sample, rescorer.classes_) for sample in val}
    after = {sample.id: rescorer.rescore(sample.image, before[sample.id]) for sample in val}
    for name, detections in (("DETR", before), ("DETR rescored", after)):
        print(f"{name}: mean AP {100 * ctxdet.evaluate(val, detections).mean_ap:.1f}")


if __name__ == "__main__":
    main()
