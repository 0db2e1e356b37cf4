"""What was read, in one line."""

from ctxdet.data.dataset import Dataset


def what_was_read(dataset: Dataset, detections: str = "") -> str:
    origin, images = dataset.origin, f"{len(dataset):,} images"
    if origin.format != "images":
        objects = sum(len(sample.truth) for sample in dataset)
        classes = "1 class" if len(dataset.classes) == 1 else f"{len(dataset.classes):,} classes"
        images += f" with {objects:,} objects of {classes}"
    splits = [origin.split] if origin.split else list(origin.splits)
    details = ["no labels" if origin.format == "images" else str(origin.format).upper()]
    details += [f"split {', '.join(splits)}"] if splits else []
    if origin.unlabelled:
        details.append(f"{len(origin.unlabelled):,} without a label file")
    return f"Read {images} ({'; '.join(details)})" + (detections and f", and {detections}")
