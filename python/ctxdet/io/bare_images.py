"""Images without labels."""

from dataclasses import replace
from pathlib import Path

from ctxdet.data.dataset import Dataset, Origin, Sample, map_samples
from ctxdet.data.images import image_size
from ctxdet.io.folders import Tree, keyed
from ctxdet.io.splits import in_split, split_tree, splits_by_folder
from ctxdet.io.yolo.label_files import label_folders


def read(source: Path, tree: Tree, split: str | None) -> Dataset:
    if source.is_file():
        origin = Origin("images", source.parent, source)
        return Dataset([Sample(source.stem, source, image_size(source))], origin=origin)
    tree = split_tree(tree, split)
    photos = keyed(tree.photos or Tree(tree.root, own_outputs=True).photos)
    if split is not None and tree.root == source:
        photos = {key: photos[key] for key in in_split(photos, split, source)}
    unsized = [Sample(key, tree.root / name, (0, 0)) for key, name in photos.items()]
    sizes = map_samples(_size, unsized, "reading")
    samples = [replace(sample, size=size) for sample, size in sizes]
    splits, notes = splits_by_folder(photos), _labels_near(tree.root)
    return Dataset(samples, origin=Origin("images", tree.root, source, split, splits, notes=notes))


def _labels_near(folder: Path) -> tuple[str, ...]:
    """The images' folder of a labelled dataset is taken as bare images, which may surprise."""
    for twin in map(Path, label_folders(str(folder))[:-1]):
        if twin.is_dir():
            return (f"the labels in {twin} are read only if the whole dataset is given",)
    return ()


def _size(sample: Sample) -> tuple[int, int]:
    return image_size(sample.require_image())
