"""Running Python programs, and reading their peak memory."""

import re
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

# A child's rusage starts from its parent's peak, so the child reports its own.
_REPORT = """import atexit, sys
atexit.register(lambda: sys.stderr.write(open("/proc/self/status").read()))"""


class Finished(NamedTuple):
    output: str
    peak: float  # megabytes


def run_python(code: str, *arguments: object, cwd: Path | None = None) -> Finished:
    command = [sys.executable, "-c", f"{_REPORT}\n{code}", *map(str, arguments)]
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return Finished(done.stdout, int(re.findall(r"VmHWM:\s*(\d+)", done.stderr)[0]) / 1024)


def run_ctxdet(*arguments: object, cwd: Path | None = None) -> Finished:
    return run_python("from ctxdet.cli import main; sys.exit(main())", *arguments, cwd=cwd)
