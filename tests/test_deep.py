"""These need the `deep` extra, and download the two networks."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import ctxdet
from ctxdet.features import Dinov2

pytest.importorskip("torch")
transformers = pytest.importorskip("transformers")


def test_dinov2_patches_lie_where_their_pixels_do():
    pixels = np.zeros((150, 300, 3), np.uint8)
    pixels[:, 200:] = np.random.default_rng(0).integers(256, size=(150, 100, 3))
    features = Dinov2(patches=12)(pixels)
    assert (features.values.shape, features.image_size) == ((6, 12, 384), (300, 150))
    columns = features.values.astype(float).mean(axis=0)
    nearer_the_noise = np.linalg.norm(columns - columns[10], axis=1) < np.linalg.norm(
        columns - columns[3], axis=1
    )
    assert nearer_the_noise.tolist() == 8 * [False] + 4 * [True]


def test_both_models_take_a_network_from_a_folder_and_share_its_cache(train, tmp_path):
    config = transformers.Dinov2Config(hidden_size=24, num_hidden_layers=1, num_attention_heads=2)
    transformers.Dinov2Model(config).save_pretrained(tmp_path / "network")
    settings = {
        "features": Dinov2(str(tmp_path / "network"), patches=16),
        "cache": tmp_path / "cache",
    }
    dataset, image = train.dataset[:30], train.dataset[0].image
    localizer = ctxdet.Localizer(cost=1, theta=0.5, **settings).fit(dataset)
    ctxdet.Rescorer(**settings).fit(dataset, train.detections)
    assert len(list((tmp_path / "cache").iterdir())) == 30
    localizer.save(tmp_path / "model")
    loaded = ctxdet.load(tmp_path / "model")
    assert loaded.cache is None
    assert loaded.detect(image) == localizer.detect(image)


def test_an_unknown_device_is_named():
    with pytest.raises(ctxdet.InputError, match="on 'abacus'"):
        Dinov2(device="abacus")(np.zeros((9, 9, 3), np.uint8))


def test_the_detr_example_runs(train, tmp_path):
    pytest.importorskip("timm")
    # DETR sees no cars in these drawings, so let it find whatever it does see.
    names = transformers.AutoConfig.from_pretrained("facebook/detr-resnet-50").label2id
    samples = [sample for sample in train.dataset if len(sample.truth)][:3]
    for split in ("train", "val"):
        ctxdet.write_dataset(ctxdet.Dataset(samples, names), tmp_path, "coco", split)
    example = Path(__file__).parents[1] / "examples" / "rescore_detr.py"
    output = subprocess.check_output([sys.executable, example, tmp_path], text=True)
    assert "DETR rescored: mean AP" in output
