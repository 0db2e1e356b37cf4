"""Runs each contest's contenders in turn, and prints ctxdet's speed as a ratio to each peer's."""

import os
import re
import shutil
import warnings
from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import pytest
from threadpoolctl import threadpool_limits

import ctxdet
from ctxdet import _core
from ctxdet.errors import DataWarning
from inputs import Inputs
from programs import Finished

os.environ["RAYON_NUM_THREADS"] = "1"  # hotcoco's threads

_results: dict[str, dict[str, tuple[float, float]]] = defaultdict(dict)


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "simd: worth timing at each vector level")


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--voc", type=Path, help="a VOC2007 folder with train and val splits")
    parser.addoption("--detections", type=Path, help="a folder with devkit results in train/, val/")
    parser.addoption("--ess", type=Path, help="the example files of the ESS release")


@pytest.fixture(scope="session")
def inputs(request: pytest.FixtureRequest) -> Inputs:
    return Inputs(request.config.getoption("--voc"), request.config.getoption("--detections"))


@pytest.fixture(scope="session")
def on_disk(inputs: Inputs, tmp_path_factory: pytest.TempPathFactory) -> Path:
    """A folder with val as coco/ and yolo/, its candidates as coco-found and so on.

    bare/truth.json has no photos beside it.
    """
    root = tmp_path_factory.mktemp("files")
    with warnings.catch_warnings(action="ignore", category=DataWarning):
        for name in ("coco", "yolo"):
            ctxdet.write_dataset(inputs.split("val"), root / name, name)
    for name in ("voc", "coco", "yolo"):
        val = inputs.split("val") if name == "voc" else ctxdet.read_dataset(root / name, "val")
        found = {sample.id: inputs.candidates("val")[sample.image.stem] for sample in val}
        ctxdet.write_detections(found, root / f"{name}-found", val, name)
    (root / "bare").mkdir()
    shutil.copy(root / "coco" / "annotations" / "instances_val.json", root / "bare" / "truth.json")
    return root


@pytest.fixture
def race(benchmark: Any, request: pytest.FixtureRequest) -> Iterator[Callable[..., Any]]:
    """Times the contender that the test's `who` parameter names, on one thread."""
    parameters = dict(request.node.callspec.params)
    who = parameters.pop("who")
    name = request.node.originalname.removeprefix("test_").replace("_", " ")
    benchmark.group = ", ".join([name, *map(str, parameters.values())])

    def run(function: Callable[[], Any], items: int = 1, once: bool = False) -> Any:
        """`items` is how many inputs one call handles. `once` is for calls that take seconds."""

        with threadpool_limits(1), ctxdet.workers(1):
            before = _memory("VmRSS", reset_peak=True)
            result = benchmark.pedantic(function, rounds=1) if once else benchmark(function)
        memory = result.peak if isinstance(result, Finished) else _memory("VmHWM") - before
        _results[benchmark.group][who] = (benchmark.stats["median"] / items, memory)
        return result

    return run


def _memory(field: str, reset_peak: bool = False) -> float:
    """In megabytes, from Linux's own account of this process."""
    if reset_peak:
        Path("/proc/self/clear_refs").write_text("5")
    return int(re.findall(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[0]) / 1024


@pytest.hookimpl(trylast=True)
def pytest_terminal_summary(terminalreporter: Any) -> None:
    write = terminalreporter.write_line
    write(f"\nOne thread unless stated, {_core.simd_level()} loops, {os.cpu_count()} cores\n")
    write("| Work | ctxdet | Peak memory | Peer | Its time | Ratio |\n|---|--:|--:|---|--:|--:|")
    for group, contenders in _results.items():
        ours, memory = contenders.pop("ctxdet", (float("nan"), 0))
        start = f"| {group} | {_duration(ours)} | {memory:.0f} MB |"
        for peer, (theirs, _) in contenders.items():
            write(f"{start} {peer} | {_duration(theirs)} | {theirs / ours:.1f}x |")
            start = "| | | |"
        if not contenders:
            write(f"{start} | | |")


def _duration(seconds: float) -> str:
    return f"{seconds:.3g} s" if seconds >= 1 else f"{1000 * seconds:.3g} ms"
