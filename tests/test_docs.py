"""The manual's examples run, in a folder where generated scenes stand in for the user's files."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import ctxdet
from ctxdet.cli import main

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_page_runs_and_its_links_lead_somewhere(page, on_disk, val, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("candidates").mkdir()
    Path("dataset").symlink_to(on_disk / "voc")
    for split in ("train", "val"):
        Path("candidates", split).symlink_to(on_disk / f"voc-{split}")
    images = ctxdet.read_dataset("dataset", "val")
    found = ctxdet.read_detections("candidates/val", images)
    ctxdet.write_detections(found, "predictions.json", images)
    Image.fromarray(val.dataset[0].image).save("photo.jpg")

    text, names = page.read_text("utf-8"), {}
    # Blocks marked "py" or "sh" show things that need the user's own objects or a set-up.
    for language, block in re.findall(r"```(python|console)\n(.*?)```", text, re.DOTALL):
        if language == "python":
            exec(block, names)
        for line in re.findall(r"^\$ ctxdet (.*)", block.replace("\\\n", ""), re.MULTILINE):
            assert main(shlex.split(line)) == 0, line
    for target in re.findall(r"\]\((?!https?:)([^)#]+)", text):
        assert (page.parent / target).exists(), target


def test_the_api_page_names_everything_public():
    text = (ROOT / "docs" / "api.md").read_text("utf-8")
    assert [name for name in ctxdet.__all__ if f"::: ctxdet.{name}" not in text] == ["InputError"]
    assert ctxdet.InputError is ctxdet.errors.InputError


def test_the_heat_map_example_finds_both_spots():
    lines = subprocess.check_output(
        [sys.executable, ROOT / "examples" / "heat_map.py"], text=True
    ).splitlines()
    boxes = np.array([re.findall(r"\d+", line)[:4] for line in lines], dtype=int)
    np.testing.assert_allclose((boxes[:, :2] + boxes[:, 2:]) / 2, [(80, 70), (230, 160)], atol=2)
