import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

from ctxdet import Annotations, Dataset, Detections, Rescorer, Sample, compare, evaluate
from ctxdet.data.boxes import mirror
from ctxdet.data.dataset import Origin
from ctxdet.data.groups import image_groups

SIDE = 600


def random_boxes(random, count):
    corners = random.uniform(130, 330, (count, 2))
    return np.hstack([corners, corners + random.uniform(20, 140, (count, 2))])


def named(names, groups=None):
    groups = groups or [None] * len(names)
    return Dataset(
        Sample(str(number), None, (SIDE, SIDE), group=group, file_name=name)
        for number, (name, group) in enumerate(zip(names, groups, strict=True))
    )


def augmented(photos, copies, seed, name):
    """Context says next to nothing here, so a clear gain has leaked from a copy."""
    random, samples, detections = np.random.default_rng(seed), [], {}
    for photo in range(photos):
        boxes, labels = random_boxes(random, 10), random.choice(["cup", "pen", "key"], 10)
        log_odds = random.normal(np.where(np.arange(10) < 3, 0.5, -1.5), 1.5)
        for copy in range(copies):
            zoom = random.uniform(1, 1.2, 2)
            copied = boxes * np.tile(zoom, 2) - np.tile(random.uniform(0, zoom - 1) * SIDE, 2)
            copied = mirror(copied, SIDE) if random.random() < 0.5 else copied
            copied = copied[:, [1, 0, 3, 2]] if random.random() < 0.3 else copied
            key = name.format(photo=photo, copy=copy, hash=random.bytes(16).hex())
            samples.append(Sample(key, None, (SIDE, SIDE), Annotations(copied[:3], labels[:3])))
            detections[key] = Detections(copied, 1 / (1 + np.exp(-log_odds)), labels)
    return Dataset(samples), detections


@pytest.mark.parametrize(
    "copies",
    [
        ["{}_jpg.rf.0a1b2c3d4e5f.jpg", "{}_jpg.rf.ffee99887766.jpg", "{}_png_jpg.rf.123456.jpg"],
        ["{}.jpg", "{}_aug1.jpg", "{}_flip_rot90.png", "{}_augmented_12.jpg"],
        ["{}.JPG", "{} - Copy.JPG", "{} - Copy (2).JPG", "aug2_{}.jpg", "flipped_{}.jpg"],
        ["set/original/{}.jpg", "set/mirrored/{}.jpg", "set/{}-blur.jpg"],
        ["{}_0_0_512_512.png", "{}_410_0_922_512.png", "{}__1024__0___824.png"],
        [f"cat_original_{{}}.jpg_{digit * 8}-aaaa-bbbb-cccc-0123456789ab.jpg" for digit in "12"],
    ],
)
def test_copies_are_known_by_their_names(copies):
    names = [copy.format(f"img_{photo}") for photo in range(12) for copy in copies]
    assert image_groups(named(names)).tolist() == np.arange(12).repeat(len(copies)).tolist()


@pytest.mark.parametrize(
    "name", ["image_jpg.rf.{:032x}.jpg", "crop_{}.jpg", "video{}/0001.jpg", "a_{}.jpg", "rotor{}"]
)
def test_names_that_only_look_alike_join_nothing(name):
    assert image_groups(named([name.format(number) for number in range(40)])).max() == 39


@pytest.mark.parametrize("seed", range(3))
def test_copies_are_known_by_their_boxes(seed):
    groups = image_groups(augmented(80, 3, seed, "{hash}")[0]).reshape(80, 3)
    assert (groups == groups[:, :1]).all()
    assert len(np.unique(groups)) > 70


def test_a_lone_box_tells_a_mirrored_copy():
    boxes = random_boxes(np.random.default_rng(0), 60)
    both = np.vstack([boxes, mirror(boxes, SIDE) / 2])[:, None]
    sizes = [(SIDE, SIDE)] * 60 + [(SIDE // 2, SIDE // 2)] * 60
    groups = image_groups(Dataset.from_arrays(None, both, ["cup"] * 120, sizes=sizes))
    assert groups[:60].tolist() == groups[60:].tolist()
    assert groups.max() > 50


@pytest.mark.parametrize("objects", [1, 3, 60])
def test_unrelated_images_stay_apart(objects):
    random = np.random.default_rng(0)
    boxes = [random_boxes(random, objects) for _ in range(300)]
    dataset = Dataset.from_arrays(None, boxes, ["cell"] * 300, sizes=[(SIDE, SIDE)] * 300)
    assert image_groups(dataset).max() > 250


def test_large_objects_filed_by_class_are_no_video():
    random = np.random.default_rng(0)
    boxes = random.uniform(0, 150, (300, 1, 4)) + np.array([0, 0, 450, 450])
    labels = np.repeat([*"abcdef"], 50).tolist()
    dataset = Dataset.from_arrays(None, boxes, labels, sizes=[(SIDE, SIDE)] * 300)
    assert np.bincount(image_groups(dataset)).max() < 5


@pytest.mark.parametrize("name", ["{photo}_jpg.rf.{hash}", "{hash}"])
def test_copies_do_not_flatter_a_fit(name):
    dataset, detections = augmented(50, 4, 0, name)
    found, apart = (
        Rescorer().fit(dataset, detections, groups=groups).report_.gain.ap50
        for groups in (None, {key: key for key in dataset.ids})
    )
    assert found.low <= 0 < apart.low
    assert found.value < apart.value / 3


def test_copies_do_not_narrow_an_interval():
    def width(copies):
        dataset, detections = augmented(60, copies, 0, "{photo}_aug{copy}")
        gain = compare(dataset, evaluate(dataset, {}), evaluate(dataset, detections)).mean
        return gain.high - gain.low

    assert width(6) == pytest.approx(width(1), rel=0.3)


@pytest.mark.parametrize("lengths", [[50] * 4, [90, 30, 30, 30, 10, 10]])
def test_enough_stated_videos_stay_whole(lengths):
    videos = np.arange(len(lengths)).repeat(lengths).tolist()
    assert image_groups(named(["frame.jpg"] * 200, videos)).tolist() == videos


@pytest.mark.parametrize("videos", [1, 2, 3])
def test_a_few_videos_are_cut_into_stretches_in_frame_order(videos):
    frames = np.random.default_rng(0).permutation(480)
    names = [f"frame{frame}_aug{copy}.jpg" for frame in frames for copy in range(3)]
    stated = (frames.repeat(3) * videos // 480).tolist()
    dataset = named(names, stated)
    assert videos == 1 or image_groups(dataset).max() + 1 == videos  # the user's own stay whole
    dataset.origin = Origin(states_videos=True)
    groups = image_groups(dataset).reshape(480, 3)[np.argsort(frames)]
    assert (groups == groups[:, :1]).all()
    assert np.count_nonzero(np.diff(groups[:, 0])) == groups.max() == 23


@pytest.mark.parametrize(
    ("name", "step"),
    [
        ("clip{clip}_mp4-{frame}_jpg.rf.{number:032}.jpg", 999),
        ("{clip}/frame_{frame}.png", 999),
        ("{number}.jpg", 10),
    ],
)
def test_frames_are_known_by_their_names_or_by_objects_that_move_a_little(name, step):
    random, samples = np.random.default_rng(0), []
    for clip in range(30):
        boxes = random_boxes(random, 4) + np.array([0, 0, 30, 30])
        for frame in range(6):
            moved = boxes + np.tile(random.uniform(-step, step, (4, 2)), 2)
            stated = name.format(clip=clip, frame=frame, number=len(samples))
            truth = Annotations(moved, "cup")
            samples.append(Sample(str(len(samples)), None, (SIDE, SIDE), truth, file_name=stated))
    groups = image_groups(Dataset(samples)).reshape(30, 6)
    assert np.mean((groups == groups[:, :1]).all(axis=1)) > 0.9
    assert len(np.unique(groups)) >= 20


def test_a_pattern_finds_groups_without_photos():
    dataset = named([f"clip{number // 2}/{number}.jpg" for number in range(4)])
    for images in (dataset, Dataset(replace(sample, image=sample.file_name) for sample in dataset)):
        assert images.with_groups(r"clip\d").group_numbers().tolist() == [0, 0, 1, 1]


def test_grouping_survives_denormals_flushed_to_zero():
    pytest.importorskip("torch")
    program = """
import numpy as np, torch, ctxdet
from ctxdet.data.dataset import Origin
from ctxdet.data.groups import image_groups
torch.set_flush_denormal(True)
random = np.random.default_rng(0)
corners = random.integers(0, 200, (800, 3, 2)) * (random.random((800, 3, 2)) < 0.4)
boxes = np.concatenate([corners, corners + random.integers(20, 300, corners.shape)], axis=2)
labels = random.choice(["a", "b"], (800, 3), p=[0.8, 0.2])
print(len(image_groups(ctxdet.Dataset.from_arrays(None, boxes, labels, sizes=[(500, 500)] * 800))))
"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "800\n"
