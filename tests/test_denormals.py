"""`torch.set_flush_denormal(True)` changes the arithmetic of every library in the process."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

pytest.importorskip("torch")


def test_flushing_denormals_changes_no_result(tmp_path):
    program = [sys.executable, Path(__file__).parent / "support" / "flushed_denormals.py", tmp_path]
    flushed = json.loads(subprocess.check_output([*program, "flush"]))
    assert "<img" in (tmp_path / "report.html").read_text("utf-8")
    usual = json.loads(subprocess.check_output(program))
    assert (flushed.pop("flushing"), usual.pop("flushing")) == (1, 0)
    assert flushed == pytest.approx(usual, abs=0.005)
