"""The rivals that are C libraries: Debian's libdlib-dev and libvlfeat-dev."""

import ctypes
import os
import subprocess
from ctypes import POINTER, c_double, c_float, c_int, c_void_p
from functools import cache
from pathlib import Path

import numpy as np

from ctxdet._utils.arrays import Array

_SOURCE = Path(__file__).with_suffix(".cpp")
BUILD = _SOURCE.parent.parent / "build"


@cache
def compiled() -> ctypes.CDLL:
    """For the host's processor, or for AVX2 where ctxdet is held to that."""
    target = "x86-64-v3" if os.environ.get("CTXDET_SIMD") == "avx2" else "native"
    path = BUILD / f"peers-{target}.so"
    if not path.exists() or path.stat().st_mtime < _SOURCE.stat().st_mtime:
        BUILD.mkdir(exist_ok=True)
        flags = ["-std=c++17", "-O3", f"-march={target}", "-DNDEBUG", "-shared", "-fPIC"]
        subprocess.run(
            ["c++", *flags, _SOURCE, "-o", path, "-ldlib", "-lblas", "-llapack"], check=True
        )
    library = ctypes.CDLL(str(path))
    library.dlib_best_sum.restype = library.lean_best_score.restype = c_double
    library.dlib_train_hog.restype = c_void_p
    return library


def address(array: Array | None) -> c_void_p:
    assert array is None or array.flags.c_contiguous
    return c_void_p(None if array is None else array.ctypes.data)


def dlib_best_sum(inside: Array, repeats: int = 1) -> float:
    return compiled().dlib_best_sum(address(inside), *inside.shape, repeats)


def lean_best_score(inside: Array, context: Array | None = None, theta: float = 2**-0.5) -> float:
    return compiled().lean_best_score(
        address(inside), address(context), c_double(theta), *inside.shape
    )


def looped_chi2(x: Array, y: Array) -> Array:
    """Of two arrays of one shape."""
    distances = np.empty((len(x), len(y)), dtype=np.float32)
    compiled().looped_chi2(address(x), address(y), *x.shape, address(distances))
    return distances


@cache
def _vlfeat() -> ctypes.CDLL:
    library = ctypes.CDLL("libvl.so.1")
    library.vl_dsift_new_basic.restype = c_void_p
    return library


class _DsiftFilter(ctypes.Structure):
    """The start of VlDsiftFilter, whose accessors are inline and so not in the library."""

    _fields_ = (
        ("sampling", c_int * 8),
        ("geometry", c_int * 5),
        ("use_flat_window", c_int),
        ("window_size", c_double),
        ("frame_count", c_int),
        ("descriptor_size", c_int),
        ("frames", POINTER(c_double)),
        ("descriptors", POINTER(c_float)),
    )


class VlfeatSift:
    """Flat-window `vl_dsift` for one image size. Its buffers are reused from call to call."""

    def __init__(self, shape: tuple[int, ...], step: int = 4, bin_size: int = 4) -> None:
        self._handle = c_void_p(_vlfeat().vl_dsift_new_basic(shape[1], shape[0], step, bin_size))
        self._filter = ctypes.cast(self._handle, POINTER(_DsiftFilter)).contents
        self._filter.use_flat_window = 1

    def __call__(self, grey: Array) -> tuple[Array, Array]:
        _vlfeat().vl_dsift_process(self._handle, address(grey))
        count = self._filter.frame_count
        descriptors = np.ctypeslib.as_array(self._filter.descriptors, (count, 128))
        return descriptors, np.ctypeslib.as_array(self._filter.frames, (count, 4))[:, :2]

    def __del__(self) -> None:
        _vlfeat().vl_dsift_delete(self._handle)
