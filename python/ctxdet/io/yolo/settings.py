"""What describes a YOLO dataset: Ultralytics' data.yaml, Darknet's .data, and lists of names."""

import json
import os
import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import Any

from ctxdet._utils.files import safe_name
from ctxdet._utils.text import listing
from ctxdet.errors import InputError
from ctxdet.io.folders import Tree, child, folded, name_of, stem_of, suffix_of
from ctxdet.io.paths import find_by_end, find_in, path_parts
from ctxdet.io.splits import split_named_in, usual_name
from ctxdet.io.text import PIECE_BYTES, numbers, read_bytes, read_text, start_of

SUFFIXES = (".yaml", ".yml", ".data")

NOT_SPLITS = (
    *("path", "names", "nc", "download", "kpt_shape", "flip_idx", "kpt_names", "channels"),
    *("classes", "backup", "eval", "results", "masks_dir", "images", "labels", "masks"),
)
_SPLIT_ORDER = ("train", "val", "test")
_USUAL_NAMES = ("data.yaml", "data.yml", "dataset.yaml")
_NAMES_CLASSES = re.compile(
    r"""(^\ufeff?|[{,]\s*)["']?(names|nc)["']?\s*[:=]|^classes\s*=""", re.I | re.M
)
_NOT_IN_YAML = re.compile(r"[\x00-\x09\x0b\x0c\x0e-\x1f\x7f-\x84\x86-\xa0\ufffe\uffff]")
_NOTHING = ("", "null", "Null", "NULL", "~", "None")
_MOST_CLASSES = _MOST_KEYPOINT_FIELDS = 10**6  # more is a slip of the keyboard


@dataclass(frozen=True)
class Settings:
    """Attributes:
    names: the classes by id.
    entries: for each split, its folders or lists of images, as they are stated.
    stated_root: what those are relative to.
    """

    path: Path
    names: dict[str, str]
    entries: dict[str, list[str]]
    stated_root: str = ""
    keypoint_fields: int | None = None

    @cached_property
    def roots(self) -> list[Path]:
        """The folders that `stated_root` may mean, and then the settings' own."""
        here = self.path.parent
        if not self.stated_root:
            return [here, here.resolve()]
        bases = [here, Path.cwd(), *_ultralytics_datasets(), here / "datasets"]
        found = (find_in(self.stated_root, [base]) for base in bases)
        name = name_of(self.stated_root.replace("\\", "/").rstrip("/"))
        namesakes = (folder for folder in here.parents if folder.name == name)
        return [*filter(None, found), here, *namesakes]

    @property
    def splits(self) -> list[str]:
        """A key of another name need not be a split. It is one if its entries bear that name."""
        usual = [key for name in _SPLIT_ORDER for key in self.entries if usual_name(key) == name]
        return usual + [
            key
            for key, entries in self.entries.items()
            if key not in usual
            and all(folded(stem_of(entry)) == folded(safe_name(key)) for entry in entries)
        ]

    def locate(self, entry: str, tree: Tree) -> Path | None:
        """Where an entry lies: as Ultralytics finds it, or else by the end of its path."""
        entry = entry.replace("\\", "/")
        longest = os.path.join(self.stated_root, entry)  # noqa: PTH118 (it is another machine's)
        # It may start from a project's folder. A short path could be another dataset's there.
        projects = [Path.cwd(), *self.path.parents[1:3]] if len(path_parts(longest)) > 2 else []
        return (
            find_in(entry, self.roots)
            or find_in(entry.removeprefix("../"), self.roots)  # Roboflow's "../train" is beside it
            or find_by_end(longest, tree.below(self.path.parent))
            or find_by_end(longest, tree)
            or find_by_end(entry, tree)
            or find_in(longest, projects)
        )


def find(tree: Tree) -> Path | None:
    """The settings file at the top of the tree that leads to images."""
    return _only_one(tree, _at_top(tree))


def find_deeper(tree: Tree) -> Path | None:
    """Likewise in a subfolder, where an archive or a project puts it."""
    return _only_one(tree, _naming_classes(tree, tree.names))


def find_any(tree: Tree) -> Path | None:
    """A settings file at the top of the tree, even if it is damaged or all its paths are wrong."""
    has_folders = child(tree.root, "images", "labels", "train")
    usual = child(tree.root, *_USUAL_NAMES) if has_folders else None
    return usual or next(iter(_at_top(tree)), None)


def _at_top(tree: Tree) -> list[Path]:
    return _naming_classes(tree, [path.name for path in sorted(tree.root.glob("[!.]*"))])


def _naming_classes(tree: Tree, names: Iterable[str]) -> list[Path]:
    paths = (tree.root / name for name in names if suffix_of(name) in SUFFIXES)
    files = filter(Path.is_file, paths)
    return [path for path in files if _NAMES_CLASSES.search(start_of(path, PIECE_BYTES))]


def _only_one(tree: Tree, paths: list[Path]) -> Path | None:
    found = [path for path in paths if _leads_to_images(path, tree)]
    usual = [
        path for path in found if path.name.lower() in _USUAL_NAMES or path.stem == tree.root.name
    ]
    if len({path.parent for path in usual}) == 1:
        return usual[0]
    if len(found) > 1:
        raise InputError(f"{tree.root} holds several YOLO datasets; give one of {listing(found)}")
    return found[0] if found else None


def _leads_to_images(path: Path, tree: Tree) -> bool:
    try:
        settings = read_settings(path)
    except InputError:
        return False
    entries = (entry for split in settings.splits for entry in settings.entries[split])
    return any(suffix_of(entry) != ".json" and settings.locate(entry, tree) for entry in entries)


def read_settings(path: Path) -> Settings:
    fields = _darknet_fields(path) if suffix_of(path.name) == ".data" else yaml_fields(path)
    entries = {}
    for split, value in fields.items():
        stated = value if isinstance(value, list) else [value]
        if split not in NOT_SPLITS and stated and all(isinstance(item, str) for item in stated):
            entries[split] = stated
        elif split_named_in(split) == split and value:
            raise InputError(f"{path}: {split} must be a path, or a list of paths")
    root = fields.get("path")
    return Settings(
        path,
        class_names(fields, path),
        entries,
        root if isinstance(root, str) else "",
        _keypoint_fields(fields, path),
    )


def yaml_text(path: Path) -> str:
    """Like Ultralytics, this lets a comment be in any encoding."""
    return read_bytes(path).decode("utf-8", "surrogateescape")


def parsable(text: str) -> str:
    """`text` with each character that YAML forbids replaced by one that it allows."""
    return re.sub("[\ud800-\udfff]", "\ufffd", _NOT_IN_YAML.sub(" ", text))


def yaml_fields(path: Path) -> dict[str, Any]:
    import yaml

    try:
        fields = yaml.load(parsable(yaml_text(path).replace("\t", "  ")), _text_loader())
    except (yaml.YAMLError, RecursionError, ValueError) as error:
        raise InputError(
            f"{path}: this is not valid YAML: {' '.join(str(error).split())}"
        ) from None
    if not isinstance(fields, dict):
        raise InputError(f"{path}: expected keys such as train, val and names")
    return {folded(str(key)): value for key, value in fields.items() if value not in _NOTHING}


@cache
def _text_loader() -> Any:
    """Keeps names such as "no", "on" and "007" as they were typed, and still merges `<<`."""
    import yaml

    merging = {"<": yaml.SafeLoader.yaml_implicit_resolvers["<"]}
    return type("TextLoader", (yaml.SafeLoader,), {"yaml_implicit_resolvers": merging})


def _darknet_fields(path: Path) -> dict[str, Any]:
    pairs = (line.partition("=") for line in read_text(path).splitlines() if line[:1] != "#")
    fields = {folded(key.strip()): value.strip() for key, _, value in pairs if value.strip()}
    return fields | ({"nc": fields["classes"]} if "classes" in fields else {})


def class_names(fields: dict[str, Any], path: Path) -> dict[str, str]:
    """Class names by id. With only a count they are class_0 and so on, as in Ultralytics."""
    names = fields.get("names")
    if isinstance(names, str):
        bases = [*path.parents[:2], Path.cwd()]
        listed = find_in(names, bases) or find_by_end(names, Tree(path.parent))
        if not listed or not listed.is_file():
            raise InputError(f"{path}: names is {names!r}, which is no list and no file")
        return listed_names(listed)
    if names is None and "nc" in fields:
        [count] = numbers([fields["nc"]], f"{path}, nc")
        names = [""] * int(count) if count.is_integer() and 0 < count <= _MOST_CLASSES else None
    by_id = dict(enumerate(names)) if isinstance(names, list) else names
    if not isinstance(by_id, dict) or not all(
        str(key).isdecimal() and isinstance(name, str) for key, name in by_id.items()
    ):
        raise InputError(f"{path}: names must be a list of class names, or a map from id to name")
    if any("\ufffd" in name for name in by_id.values()):
        raise InputError(f"{path}: the class names are not UTF-8 text; save the file as UTF-8")
    ordered = sorted((int(key), name) for key, name in by_id.items())
    return {str(number): name or f"class_{number}" for number, name in ordered}


def listed_names(path: Path) -> dict[str, str]:
    """From a file with a name on each line."""
    names = filter(None, map(str.strip, read_text(path).splitlines()))
    return {str(number): name for number, name in enumerate(names)}


def name_lists(names: Iterable[str]) -> list[str]:
    """Those of these files that list class names, as Darknet and labelling tools save them."""
    return [
        name
        for name in names
        if suffix_of(name) in (".names", ".labels")
        or (suffix_of(name) == ".txt" and folded(stem_of(name)) in ("classes", "labels", "names"))
    ]


def _keypoint_fields(fields: dict[str, Any], path: Path) -> int | None:
    if (shape := fields.get("kpt_shape")) is None:
        return None
    if not isinstance(shape, list) or len(shape) != 2:
        raise InputError(f"{path}: kpt_shape must be [keypoints, numbers for each]")
    count, size = numbers(shape, path)
    return max(0, int(min(count * size, _MOST_KEYPOINT_FIELDS)))


def _ultralytics_datasets() -> list[Path]:
    """The folder to which Ultralytics takes a relative `path` to refer, if it has been run here."""
    homes = [os.environ.get(name) for name in ("YOLO_CONFIG_DIR", "XDG_CONFIG_HOME")]
    for home in filter(None, [*homes, "~/.config", "~/Library/Application Support"]):
        try:
            stored = Path(home, "Ultralytics", "settings.json").expanduser().read_bytes()
            return [Path(json.loads(stored)["datasets_dir"])]
        except (OSError, ValueError, LookupError, TypeError, RuntimeError):
            continue
    return []
