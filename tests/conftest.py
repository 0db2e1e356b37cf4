import sys

import pytest
from hypothesis import HealthCheck, settings
from PIL import Image

import ctxdet
from ctxdet import scenes
from ctxdet.features import SiftWords

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=150,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def train():
    return scenes.generate(100, seed=0)


@pytest.fixture(scope="session")
def val():
    return scenes.generate(40, seed=1)


@pytest.fixture(scope="session")
def words(train):
    return SiftWords(64, bin_sizes=(2,)).fitted(train.dataset[:30])


@pytest.fixture(scope="session")
def localizer(train, words):
    return ctxdet.Localizer(features=words, cost=1.2, theta=0.7).fit(train.dataset)


@pytest.fixture(scope="session")
def hog(train):
    return ctxdet.HogDetector().fit(train.dataset[:45])


@pytest.fixture(scope="session")
def rescorer(train):
    return ctxdet.Rescorer().fit(train.dataset, train.detections)


@pytest.fixture(scope="session")
def paper(train):
    return ctxdet.Rescorer("paper", directions=4, d=0.1).fit(train.dataset, train.detections)


@pytest.fixture(scope="session")
def on_disk(tmp_path_factory, train, val):
    """A folder with the scenes as voc/, coco/ and yolo/, and detections as voc-train and so on."""
    root = tmp_path_factory.mktemp("scènes with spaces")
    for name in ("voc", "coco", "yolo"):
        for split, part in (("train", train), ("val", val)):
            ctxdet.write_dataset(part.dataset, root / name, name, split)
            written = ctxdet.read_dataset(root / name, split)
            detections = {sample.id: part.detections[sample.image.stem] for sample in written}
            ctxdet.write_detections(detections, root / f"{name}-{split}", written, name)
    return root


@pytest.fixture
def in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def ultralytics(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("YOLO_OFFLINE", "1")
        patch.setenv("YOLO_AUTOINSTALL", "0")
        patch.setenv("YOLO_CONFIG_DIR", str(tmp_path_factory.mktemp("ultralytics")))
        patch.setattr(Image, "open", Image.open)  # importing it replaces this
        pytest.importorskip("ultralytics.engine.results")
        yield sys.modules["ultralytics"]
