"""The speed tables: everything at the widest vector level, and then the hot loops at AVX2.

Arguments go to pytest: --voc, --detections and --ess name the data, and -k chooses rows.
"""

import os
import subprocess
import sys
from pathlib import Path

from ctxdet import _core


def main() -> int:
    command = [sys.executable, "-m", "pytest", "-q", Path(__file__).parent, "--benchmark-quiet"]
    command += ["--benchmark-max-time=0.4", "--benchmark-min-rounds=3", *sys.argv[1:]]
    status = subprocess.call(command)
    if _core.simd_level() == "avx512":
        held = {"CTXDET_SIMD": "avx2", "OPENBLAS_CORETYPE": "Haswell", "FAISS_OPT_LEVEL": "avx2"}
        held |= {"ONEDNN_MAX_CPU_ISA": "AVX2", "ATEN_CPU_CAPABILITY": "avx2"}  # OpenVINO and torch
        narrower = subprocess.call([*command, "-m", "simd"], env=os.environ | held)
        status = status or (narrower != 5 and narrower)  # 5: no row was chosen
    return int(status)


if __name__ == "__main__":
    sys.exit(main())
