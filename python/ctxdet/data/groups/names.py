"""What file names say: which images are copies of one photo, and in what order frames come."""

import re
from collections import Counter
from collections.abc import Sequence

import numpy as np

from ctxdet._utils.arrays import Ints

_SUFFIX = r"(?:jpe?g|png|bmp|webp|tiff?)"
_AUGMENTATION = (
    r"(?:aug(?:ment(?:ed|ation)?)?|orig(?:inal)?|copy|[hv]?flip(?:ped|lr|ud|[hv])?|mirror(?:ed)?"
    r"|rot(?:ated?|ation)?|crop(?:ped)?|tile|patch|zoom(?:ed)?|scaled|resized|shear(?:ed)?"
    r"|blur(?:red)?|nois[ey]|bright(?:ness)?|contrast|gr[ae]y(?:scale)?|hsv)"
)
# What a copy's path may have and its photo's lack, in lower case. They are removed in this order.
_MARKS_OF_COPIES = [
    re.compile(pattern)
    for pattern in (
        rf"\.{_SUFFIX}$",
        rf"(?:_{_SUFFIX})*[._]rf[._][0-9a-z]+",  # Roboflow: a_jpg.rf.<hash>
        rf"\.{_SUFFIX}_[0-9a-f-]{{36}}$",  # Augmentor: a.jpg_<uuid>
        r"(?:_\d+){2}(?:_\d{3,4}){2}$|__[\d.]+__\d+___\d+$",  # tiles: a_0_0_512_512, a__1__0___824
        rf"(?<![^/]){_AUGMENTATION}\d*[-_/]",  # flipped/a, aug2_a
        rf"[-_. ]+{_AUGMENTATION}(?:[-_ (]*\d+\)?)?(?![a-z0-9])",  # a_rot90, a - copy (2)
    )
]
# Roboflow's clip_mp4-0004, or frame_0004: the match is what frames of one video do not share.
_FRAME_MARK = re.compile(r"(?:(?<=[._](?:mp4|mov|avi|mkv))|(?<![a-z])frame)[-_ ]?\d+$")
_USUAL_COPIES = 10  # so many of one name are plausible in a small dataset too
_MOST_COPIES = 50  # beyond this, a name is merely a common one, such as "image"
_LARGEST_SHARE = 1 / 8  # likewise, of the dataset


def plain_names(paths: Sequence[str]) -> list[str]:
    """In lower case, and without the marks of copies."""
    names = [path.lower() for path in paths]
    for mark in _MARKS_OF_COPIES:
        names = [mark.sub("", name) for name in names]
    return names


def source_videos(names: Sequence[str]) -> Ints:
    """For each image, the position of the first that is named as a frame of the same video."""
    firsts: dict[str, int] = {}
    positions = np.arange(len(names))
    for position, name in enumerate(names):
        if mark := _FRAME_MARK.search(name):
            positions[position] = firsts.setdefault(name[: mark.start()], position)
    return positions


def source_photos(names: Sequence[str]) -> Ints:
    """For each image, the position of the first that is named as a copy of the same photo."""
    counts = Counter(names)
    most = np.clip(_LARGEST_SHARE * len(names), _USUAL_COPIES, _MOST_COPIES)
    firsts: dict[str, int] = {}
    positions = np.arange(len(names))
    for position, name in enumerate(names):
        if counts[name] <= most:
            positions[position] = firsts.setdefault(name, position)
    return positions


def frame_order(path: str) -> list[str | int]:
    """A sort key by which frame9 comes before frame10."""
    return [int(part) if part.isdecimal() else part for part in re.split(r"(\d+)", path)]
