"""MOTChallenge sequences, their detections, and the way back."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import ctxdet
from ctxdet import InputError, read_dataset, read_detections
from ctxdet.cli import main
from file_samples import SAVINGS, boxes, put

pytestmark = pytest.mark.filterwarnings("ignore::ctxdet.errors.DataWarning")

INFO = "[Sequence]\nname=a\nimDir=img1\nframeRate=7\nseqLength=3\nimWidth=200\nimHeight=100\n"
TRUTH = "1,4,11,21,30,40,1,1,1\n1,5,61,21,30,40,0,7,1\n1,6,101,21,30,40,0,3,1\n3,4,13,21,30,40,1,1,0.5\n"
FOUND = (
    "1,-1,11,21,30,40,7.5,-1,-1,-1\n1,-1,61,21,30,40,9,-1,-1,-1\n3,-1,101,21,30,40,-0.5,-1,-1,-1\n"
)
SEQUENCE = {"seqinfo.ini": INFO, "gt/gt.txt": TRUTH, "det/det.txt": FOUND}
SPELLINGS = {
    **SAVINGS,
    "spaces": lambda text: text.replace(",", " "),
    "padded": lambda text: text.replace(",", ", ").replace("=", " = "),
    "semicolons": lambda text: text.replace(",", ";"),
    "lower case": str.lower,
}


def sequence(root, name, **changes):
    return put(root / name, {key: text for key, text in (SEQUENCE | changes).items() if text})


@pytest.mark.parametrize("save", SPELLINGS.values(), ids=SPELLINGS)
def test_a_sequence_without_frames(tmp_path, save):
    folder = put(tmp_path / "a", {name: save(text) for name, text in SEQUENCE.items()})
    dataset = read_dataset(folder)
    assert (dataset.ids, dataset.classes) == (["a/000001", "a/000002", "a/000003"], ("person",))
    assert {(sample.size, sample.group) for sample in dataset} == {((200, 100), "a")}
    # The static person counts neither way, and the car is scenery.
    assert boxes(dataset, "a/000001") == [[10, 20, 40, 60], [60, 20, 90, 60]]
    assert dataset[0].truth.ignored.tolist() == [False, True]
    found = read_detections(folder / "det" / "det.txt", dataset)
    assert found["a/000003"] == ctxdet.Detections([(100, 20, 130, 60)], [-0.5], "person")
    assert ctxdet.evaluate(dataset, found, "voc").mean_ap == 0.5


def test_the_last_three_fields_of_2015_are_no_class(tmp_path):
    folder = sequence(tmp_path, "a", **{"gt/gt.txt": "1,9,11,21,30,40,1,7.0,3.2,0\n"})
    assert read_dataset(folder)[0].truth.ignored.tolist() == [False]


@pytest.mark.parametrize("first", [0, 1])
def test_frames_give_the_size_and_the_length(tmp_path, first):
    frames = {f"img1/{first + number:06d}.png": None for number in range(4)}
    dataset = read_dataset(put(sequence(tmp_path, "a", **{"seqinfo.ini": ""}), frames))
    assert [int(sample.image.stem) - first for sample in dataset] == [0, 1, 2, 3]
    assert (dataset[0].size, len(dataset[2].truth)) == ((200, 100), 1)


def test_a_folder_of_sequences_has_splits_and_groups(tmp_path):
    for name in ("train/a", "train/b"):
        sequence(tmp_path / "mot", name)
    sequence(tmp_path / "mot", "test/c", **{"gt/gt.txt": ""})
    train = read_dataset(tmp_path / "mot", "train")
    assert train.group_numbers().tolist() == [0, 0, 0, 1, 1, 1]
    put(tmp_path, {"tracker/a.txt": FOUND, "tracker/b.txt": FOUND})
    own, tracked = (
        dict(read_detections(path, train))
        for path in (tmp_path / "mot/train", tmp_path / "tracker")
    )
    assert own == tracked
    assert [len(found) for found in own.values() if len(found)] == [2, 1, 2, 1]
    with pytest.raises(InputError, match=r"c.* has no gt/gt\.txt"):
        read_dataset(tmp_path / "mot")
    with pytest.raises(InputError, match="could be for any of"):
        read_detections(put(tmp_path, {"some.txt": FOUND}) / "some.txt", train)


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("gt/gt.txt", TRUTH + "4,4,1,1,9,9,1,1,1\n", r"gt\.txt, line 5: .*no frame 4"),
        ("gt/gt.txt", "0,4,1,1,9,9,1,1,1\n", r"gt\.txt, line 1: frames count from 1"),
        ("gt/gt.txt", TRUTH + "1,4,1,1\n", r"gt\.txt, line 5: expected frame"),
        ("gt/gt.txt", TRUTH + "1,4,1,x,9,9,1\n", r"gt\.txt, line 5"),
        ("seqinfo.ini", INFO.replace("=3", "=many"), r"seqinfo\.ini: .*many"),
        ("seqinfo.ini", INFO.replace("=3", "=9999999"), r"seqinfo\.ini: .*at most 1,000,000"),
    ],
)
def test_a_bad_file_is_named(tmp_path, name, text, message):
    with pytest.raises(InputError, match=message):
        read_dataset(sequence(tmp_path, "a", **{name: text}))


@pytest.mark.parametrize("line", ["1,-1,n/a,1,9,9,0.5", "frame,id,left,top,width,height,score"])
def test_a_bad_first_line_does_not_hide_a_sequences_detections(tmp_path, line):
    sequence(tmp_path, "a")
    sequence(tmp_path, "b", **{"det/det.txt": f"{line}\n{FOUND}"})
    with pytest.raises(InputError, match=r"b/det/det\.txt, line 1: .* is not a finite number"):
        read_detections(tmp_path, read_dataset(tmp_path))


def test_a_sequence_keeps_its_tracks_when_written(tmp_path):
    ctxdet.write_dataset(read_dataset(sequence(tmp_path, "a")), tmp_path / "copy", "mot", "train")
    rows = np.loadtxt(tmp_path / "copy/train/a/gt/gt.txt", delimiter=",")
    assert rows[:, :7].tolist() == [
        [1, 4, 11, 21, 30, 40, 1],
        [1, 5, 61, 21, 30, 40, 0],
        [3, 4, 13, 21, 30, 40, 1],
    ]
    assert "frameRate=7" in (tmp_path / "copy/train/a/seqinfo.ini").read_text()


def test_several_classes_survive_a_round_trip(val, tmp_path):
    ctxdet.write_dataset(val.dataset, tmp_path / "mot", "mot", "val")
    copy = read_dataset(tmp_path / "mot", "val")
    given = dict(zip(copy.ids, val.detections.values(), strict=True))
    ctxdet.write_detections(given, tmp_path / "found", copy)
    found = read_detections(tmp_path / "found", copy)
    assert ctxdet.evaluate(copy, found, "voc").ap == pytest.approx(
        ctxdet.evaluate(val.dataset, val.detections, "voc").ap
    )
    assert np.array_equal(
        np.asarray(ctxdet.data.images.load_image(copy[3].image)), val.dataset[3].image
    )


def test_rescoring_changes_only_scores_and_boxes(val, rescorer, tmp_path):
    ctxdet.write_dataset(val.dataset, tmp_path / "mot", "mot", "val")
    copy = read_dataset(tmp_path / "mot", "val")
    tracked = [
        found.with_scores(found.scores, tracker_id=np.arange(len(found)) + 7)
        for found in val.detections.values()
    ]
    ctxdet.write_detections(zip(copy.ids, tracked, strict=True), tmp_path / "found", copy)
    rescorer.save(tmp_path / "model")
    line = "rescore T/model T/mot --detections T/found --move-boxes -o T/better"
    assert main([word.replace("T/", f"{tmp_path}/") for word in line.split()]) == 0
    before, after = (
        np.loadtxt(tmp_path / name / "sequence.txt", delimiter=",") for name in ("found", "better")
    )
    assert np.array_equal(before[:, [0, 1, 7, 8, 9]], after[:, [0, 1, 7, 8, 9]])
    assert before[0, 1] == 7
    expected = ctxdet.Detections.concatenate(
        found for _, found in rescorer.rescore_all(val.dataset, val.detections, move_boxes=True)
    )
    np.testing.assert_allclose(after[:, 6], expected.scores, atol=1e-3)
    np.testing.assert_allclose(after[:, 2:4] - 1, expected.xyxy[:, :2], atol=1e-2)


def test_the_tracking_example_follows_the_walker_and_not_the_poster(tmp_path):
    pytest.importorskip("trackers")
    frames = np.arange(1, 161)
    walker = [f"{frame},1,{frame},51,20,40,1,1,1\n" for frame in frames]
    scores = np.random.default_rng(0).normal(50, 10, (160, 2))
    found = [
        f"{frame},-1,{frame},51,20,40,{own}\n{frame},-1,90,5,10,20,{poster}\n"
        for frame, (own, poster) in zip(frames, scores, strict=True)
    ]
    files = {"gt/gt.txt": "".join(walker), "det/det.txt": "".join(found)}
    folder = put(tmp_path / "a", files | {"seqinfo.ini": INFO.replace("=3", "=160")})
    model, output = tmp_path / "model", tmp_path / "tracks.txt"
    assert (
        main(list(map(str, ["train-rescorer", folder, "--detections", folder, "-o", model]))) == 0
    )
    (folder / "gt" / "gt.txt").unlink()
    example = Path(__file__).parents[2] / "examples" / "track.py"
    subprocess.run([sys.executable, example, model, folder, output], check=True)
    rows = np.loadtxt(output, delimiter=",")
    assert (len(set(rows[:, 1])), len(rows) > 150) == (1, True)
    np.testing.assert_allclose(rows[:, 3], 51, atol=1)
