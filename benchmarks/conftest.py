"""Runs each contest's contenders in turn, and prints ctxdet's speed as a ratio to each peer's."""

import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import pytest
from threadpoolctl import threadpool_limits

import ctxdet
from ctxdet import _core
from inputs import Inputs

_results: dict[str, dict[str, tuple[float, float]]] = defaultdict(dict)


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--voc", type=Path, help="a VOC2007 folder with train and val splits")
    parser.addoption("--detections", type=Path, help="a folder with devkit results in train/, val/")
    parser.addoption("--ess", type=Path, help="the example files of the ESS release")


@pytest.fixture(scope="session")
def inputs(request: pytest.FixtureRequest) -> Inputs:
    return Inputs(request.config.getoption("--voc"), request.config.getoption("--detections"))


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
        _results[benchmark.group][who] = (
            benchmark.stats["median"] / items,
            _memory("VmHWM") - before,
        )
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
    write(f"\nOne thread unless stated, {_core.simd_level()} kernels, {os.cpu_count()} cores\n")
    write(
        "| Work | ctxdet | Added peak memory | Peer | Its time | Ratio |\n|---|--:|--:|---|--:|--:|"
    )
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
