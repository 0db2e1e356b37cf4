"""These need the `deep` extra, and download three networks."""

import os
import re
import shutil
import subprocess
import sys
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import ctxdet
from ctxdet.cli import main
from ctxdet.features import Backbone, Dinov2, extract, networks, runtimes, tiles

torch = pytest.importorskip("torch")
transformers = pytest.importorskip("transformers")
pytestmark = pytest.mark.skipif(not find_spec("openvino"), reason="it is part of the deep extra")


def test_dinov2_patches_lie_where_their_pixels_do():
    pixels = np.zeros((150, 300, 3), np.uint8)
    pixels[:, 200:] = np.random.default_rng(0).integers(256, size=(150, 100, 3))
    features = Dinov2(patches=12)(pixels)
    assert (features.values.shape, features.image_size) == ((6, 12, 768), (300, 150))
    columns = features.values.astype(float).mean(axis=0)
    nearer_the_noise = np.linalg.norm(columns - columns[10], axis=1) < np.linalg.norm(
        columns - columns[3], axis=1
    )
    assert nearer_the_noise.tolist() == 8 * [False] + 4 * [True]


TINY = {"hidden_size": 24, "num_hidden_layers": 1, "num_attention_heads": 2}


def saved_network(folder, seed=0):
    torch.manual_seed(seed)
    transformers.Dinov2Model(transformers.Dinov2Config(**TINY)).save_pretrained(folder)
    return str(folder)


def test_both_models_take_a_network_from_a_folder_and_share_its_cache(train, tmp_path):
    settings = {
        "features": Dinov2(saved_network(tmp_path / "network"), patches=16),
        "cache": tmp_path / "cache",
    }
    dataset, image = train.dataset[:30], train.dataset[0].image
    localizer = ctxdet.Localizer(cost=1, theta=0.5, dense_head=False, **settings).fit(dataset)
    ctxdet.Rescorer(cues=["window"], **settings).fit(dataset, train.detections)
    assert len(list((tmp_path / "cache").iterdir())) == 30
    localizer.save(tmp_path / "model")
    loaded = ctxdet.load(tmp_path / "model")
    assert loaded.cache is None
    assert loaded.detect(image) == localizer.detect(image)


@pytest.fixture
def fitted(train, tmp_path):
    """A localizer on the network in network/, saved as model."""
    extractor = Dinov2(saved_network(tmp_path / "network"), patches=16)
    model = ctxdet.Localizer(features=extractor, cost=1, theta=0.5, dense_head=False).fit(
        train.dataset[:6]
    )
    model.save(tmp_path / "model")
    return model


def test_the_same_weights_serve_from_another_folder(fitted, val, tmp_path):
    image, copy = val.dataset[0].image, saved_network(tmp_path / "copy")
    expected = fitted.detect(image)
    shutil.rmtree(tmp_path / "network")
    for features in (Dinov2(copy), Dinov2(copy, patches=16)):
        assert ctxdet.load(tmp_path / "model", features=features).detect(image) == expected


def test_other_weights_and_other_extractors_are_refused(fitted, tmp_path):
    for features, message in (
        (Dinov2(saved_network(tmp_path / "other", seed=1)), "other weights"),
        (Dinov2(str(tmp_path / "network"), patches=9), "patches=16"),
        (lambda pixels: np.ones((4, 4, 24)), "fitted on Backbone"),
    ):
        with pytest.raises(ctxdet.InputError, match=message):
            ctxdet.load(tmp_path / "model", features=features)


def test_the_command_line_takes_only_the_same_weights(fitted, val, tmp_path, capsys):
    Image.fromarray(val.dataset[0].image).save(photo := tmp_path / "photo.png")
    for seed in (0, 1):
        network = saved_network(tmp_path / f"network{seed}", seed)
        arguments = ["detect", tmp_path / "model", photo, "-o", tmp_path / f"{seed}.json"]
        status = main([*map(str, arguments), "--network", network])
        assert (status != 0) == ("other weights" in capsys.readouterr().err) == bool(seed)


def test_a_folder_that_was_written_again_is_refused_even_with_a_cache(fitted, val, tmp_path):
    fitted.cache, image = tmp_path / "cache", val.dataset[0].image
    fitted.detect(image)
    network = transformers.AutoModel.from_pretrained(tmp_path / "network")
    network.layernorm.bias.data[0] += 1e-3
    network.save_pretrained(tmp_path / "tuned")
    shutil.copytree(tmp_path / "tuned", tmp_path / "network", dirs_exist_ok=True)
    for model in (fitted, ctxdet.load(tmp_path / "model")):
        with pytest.raises(ctxdet.InputError, match="other weights"):
            model.detect(image)


def test_the_cache_goes_by_the_weights_and_not_their_place(val, tmp_path):
    image, cache = val.dataset[0].image, tmp_path / "cache"
    for folder, seed, patches in (("a", 0, 4), ("b", 0, 4), ("a", 1, 4), ("a", 1, 5)):
        extractor = Dinov2(saved_network(tmp_path / folder, seed), patches)
        assert np.array_equal(extract(extractor, image, cache).values, extractor(image).values)
    assert len(list(cache.iterdir())) == 3


def test_a_hub_network_is_pinned_to_its_commit_and_weights():
    """The fingerprint is part of the file format, so no version of transformers may change it."""
    pinned = Dinov2().fitted()
    assert re.fullmatch("[0-9a-f]{40}", pinned.revision)
    assert pinned.fingerprint == "9ceb058361683732"
    assert pinned.moved(device="cpu").fitted() == pinned
    assert pinned.moved("a/mirror").revision is None


def test_a_model_without_a_fingerprint_takes_any_network(fitted, val, tmp_path):
    fitted.extractor_ = replace(fitted.extractor_, fingerprint=None)
    fitted.save(tmp_path / "old")
    image, other = val.dataset[0].image, Dinov2(saved_network(tmp_path / "other", seed=1))
    assert ctxdet.load(tmp_path / "old").detect(image) == fitted.detect(image)
    assert ctxdet.load(tmp_path / "old", features=other).extractor_ == replace(other, patches=16)


def test_a_network_that_sees_no_images_is_refused(tmp_path):
    transformers.BertModel(transformers.BertConfig(**TINY, vocab_size=9)).save_pretrained(tmp_path)
    with pytest.raises(ctxdet.InputError, match="not a vision backbone"):
        Backbone(str(tmp_path))(np.zeros((9, 9, 3), np.uint8))


NOISE = np.random.default_rng(0).integers(256, size=(64, 96, 3), dtype=np.uint8)


@pytest.mark.parametrize(
    ("kind", "settings", "depth"),
    [
        ("ResNet", {"embedding_size": 8, "hidden_sizes": [8, 8, 16, 24], "depths": [1] * 4}, 40),
        ("ViT", TINY | {"intermediate_size": 24}, 48),
    ],
)
def test_other_backbones_of_transformers(kind, settings, depth, tmp_path):
    config = getattr(transformers, f"{kind}Config")(**settings)
    getattr(transformers, f"{kind}Model")(config).save_pretrained(tmp_path)
    assert Backbone(str(tmp_path), 9)(NOISE).values.shape == (6, 9, depth)


def test_a_backbone_of_timm_gives_its_own_features():
    timm = pytest.importorskip("timm")
    features = Backbone("timm/resnet18.a1_in1k", 6, middle_layer=False)(NOISE).values
    standard = (NOISE / 255 - timm.data.IMAGENET_DEFAULT_MEAN) / timm.data.IMAGENET_DEFAULT_STD
    network = timm.create_model("resnet18.a1_in1k", pretrained=True).eval()
    [expected] = network.forward_features(torch.tensor(standard).float().permute(2, 0, 1)[None])
    assert cosine(features[::2, ::2], expected.permute(1, 2, 0).detach()) > 0.995


def cosine(first, second):
    first, second = (np.asarray(own, float) for own in (first, second))
    return np.vdot(first, second) / np.linalg.norm(first) / np.linalg.norm(second)


@pytest.mark.parametrize(
    ("int8", "runtime", "least"),
    [(False, runtimes._OpenVino, 0.998), (True, runtimes._OnnxRuntime, 0.99)],
)
def test_dinov2_runs_as_in_torch_and_reports_to_no_one(int8, runtime, least, val, monkeypatch):
    if runtimes.has_bfloat16():
        monkeypatch.setattr(runtimes, "has_bfloat16", lambda: False)
        networks._load.cache_clear()
    pixels = np.asarray(Image.fromarray(val.dataset[0].image).resize((196, 140)))
    network = networks.load_network(Backbone.model, None, "cpu", int8)
    standard = torch.tensor((pixels / 255 - network.mean) / network.std).float()
    module = transformers.AutoModel.from_pretrained(Backbone.model)
    expected = module(standard.permute(2, 0, 1)[None]).last_hidden_state[0, 1:].detach()
    backbone = Backbone(patches=14, middle_layer=False, int8=int8)
    assert cosine(backbone(pixels).values, expected) > least
    assert isinstance(network.run, runtime)
    assert sys.modules["openvino_telemetry"] is None
    assert os.environ["ORT_DISABLE_TELEMETRY"] == "1"


def test_int8_keeps_small_channels_and_tokens_beside_large_ones():
    class Block(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.norm, self.shared = torch.nn.LayerNorm(32), torch.nn.LayerNorm(32)
            self.layers = torch.nn.ModuleList(
                torch.nn.Linear(32, width, bias=False) for width in (32, 32, 8)
            )

        def forward(self, pixels):
            tokens = pixels.reshape(1, -1, 32)
            shared = self.shared(tokens)  # more than weights read it, so it must stay as it is
            first = self.layers[0](self.norm(tokens)) + self.layers[1](shared) + shared
            return first, self.layers[2](tokens)

    torch.manual_seed(0)
    block = Block().requires_grad_(False)
    block.norm.weight[0] *= 300
    block.layers[0].weight[:, 0] /= 300
    batch = torch.randn(1, 3, 4, 32)
    batch[0, 0, 0] *= 1000
    for found, expected in zip(runtimes._in_int8(block)(batch.numpy()), block(batch), strict=True):
        assert min(map(cosine, found[0], expected[0])) > 0.999


def test_patches_on_the_command_line(train, tmp_path, capsys):
    ctxdet.write_dataset(train.dataset[:20], tmp_path / "data", "coco", "train")
    arguments = [*map(str, ["train", tmp_path / "data", "-o", tmp_path / "model"]), "--patches=9"]
    assert main([*arguments, "--features=sift"]) != 0
    assert "go with --features dinov2" in capsys.readouterr().err
    assert not main([*arguments, "--method=search", "--network", saved_network(tmp_path / "net")])
    assert ctxdet.load(tmp_path / "model").extractor_.patches == 9


def test_a_network_that_cannot_be_traced_runs_in_torch():
    class FixesItsSize(torch.nn.Module):
        def forward(self, pixels):
            return (pixels.reshape(1, 3, *map(int, pixels.shape[2:])) * 2,)

    batch = NOISE.astype("f").transpose(2, 0, 1)[None]
    np.testing.assert_allclose(runtimes.for_module(FixesItsSize(), "cpu", True)(batch), [2 * batch])


@pytest.mark.parametrize(("sides", "shape"), [(["h", "w"], (6, 9)), ([32, 48], (4, 6))])
def test_an_onnx_file(sides, shape, tmp_path):
    helper = pytest.importorskip("onnx.helper")
    node = helper.make_node("AveragePool", ["x"], ["y"], kernel_shape=[8, 8], strides=[8, 8])
    ends = (
        [helper.make_tensor_value_info(*own)] for own in (("x", 1, [1, 3, *sides]), ("y", 1, None))
    )
    model = helper.make_model(
        helper.make_graph([node], "pool", *ends), opset_imports=[helper.make_opsetid("", 13)]
    )
    (tmp_path / "pool.onnx").write_bytes(model.SerializeToString())
    features = Backbone(str(tmp_path / "pool.onnx"), 9)(np.full((64, 96, 3), 255, np.uint8)).values
    assert features.shape == (*shape, 3)
    np.testing.assert_allclose(features[..., 0], (1 - 0.485) / 0.229, rtol=0.01)
    with pytest.raises(ctxdet.InputError, match="no such file"):
        Backbone(str(tmp_path / "absent.onnx")).fitted()


def test_tiles_and_batches_give_the_map_of_the_whole_image(monkeypatch):
    def pooled(batch):
        return [torch.nn.functional.avg_pool2d(torch.tensor(batch), 2).numpy()]

    network = networks.Network(pooled, (0, 0, 0), (1, 1, 1), None, "")
    monkeypatch.setattr(Backbone, "_network", lambda *_: network)
    images = [
        np.random.default_rng(0).integers(256, size=(*own, 3), dtype="u1")
        for own in ((120, 200), (200, 20))
    ]
    for image, features in zip(images, Backbone(patches=100).batch(images), strict=True):
        expected = np.asarray(Image.fromarray(image).reduce(2)) / 255
        np.testing.assert_allclose(features.values, expected, atol=0.004)


def test_tiles_keep_every_cell_once_and_see_beyond_their_seams():
    for cells in range(1, 330):
        spans = tiles.spans(cells)
        assert [cell for span in spans for cell in range(cells)[span.kept]] == [*range(cells)]
        assert len({span.seen.stop - span.seen.start for span in spans}) == 1
        assert spans[0].seen.stop <= tiles.MOST_CELLS
        assert all(span.kept_within.start >= 3 for span in spans[1:])


@pytest.mark.parametrize(
    ("side", "box", "patches"),
    [(500, 250, 26), (500, 50, 35), (500, 9, 46), (1400, 20, 100), (9000, 9, 160)],
)
def test_the_labels_choose_the_resolution(side, box, patches):
    dataset = ctxdet.Dataset.from_arrays(None, [[(0, 0, box, box)]], ["ant"], sizes=[(side, side)])
    assert Backbone().fitted(dataset).patches == patches


@pytest.mark.parametrize("kind", ["Dinov2", "Dinov2WithRegisters", "DINOv3ViT"])
def test_every_dino_gives_its_patches_from_weights_in_bfloat16(kind, tmp_path):
    if not hasattr(transformers, f"{kind}Model"):
        pytest.skip(f"this transformers has no {kind}")
    config = getattr(transformers, f"{kind}Config")(**TINY)
    getattr(transformers, f"{kind}Model")(config).bfloat16().save_pretrained(tmp_path)
    assert Dinov2(str(tmp_path), 6)(np.zeros((20, 30), np.uint8)).values.shape == (4, 6, 48)


def test_missing_and_damaged_weights_are_refused(tmp_path):
    extractor = Dinov2(saved_network(tmp_path)).fitted()
    transformers.Dinov2Config(**TINY | {"num_hidden_layers": 2}).save_pretrained(tmp_path)
    with pytest.raises(ctxdet.InputError, match="lacks"):
        extractor.fitted()
    (tmp_path / "model.safetensors").write_bytes(b"cut short")
    with pytest.raises(ctxdet.InputError, match="cannot load the network"):
        extractor.fitted()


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
    example = Path(__file__).parents[2] / "examples" / "rescore_detr.py"
    output = subprocess.check_output([sys.executable, example, tmp_path], text=True)
    assert "DETR rescored: mean AP" in output


@pytest.mark.parametrize("name", ["facebook/dinov2-small", "timm/resnet18.a1_in1k"])
def test_an_exported_backbone_gives_the_same_map_at_any_size(name, val):
    backbone = Backbone(name, patches=8, int8=False)
    session = pytest.importorskip("onnxruntime").InferenceSession(backbone.onnx_graph())
    stride = int(session.get_modelmeta().custom_metadata_map["stride"])
    for cells in ((8, 5), (3, 8)):
        size = tuple(stride * count for count in cells)
        pixels = np.asarray(Image.fromarray(val.dataset[0].image).resize(size))
        [found], expected = session.run(None, {"pixels": pixels}), backbone(pixels).values
        assert found.shape == expected.shape
        assert np.linalg.norm(found - expected) < 0.05 * np.linalg.norm(found)
