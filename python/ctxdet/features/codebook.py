"""A vocabulary of descriptors."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

import ctxdet._core as _core
from ctxdet._utils.arrays import Floats, Ints, real_array
from ctxdet._utils.parallel import map_tasks

_ROWS_PER_TASK = 16_384


@dataclass(frozen=True, eq=False)
class Codebook:
    """Assigns descriptors to the nearest of its (words, dimension) `centres`."""

    centres: Floats

    def __post_init__(self) -> None:
        object.__setattr__(self, "centres", real_array(self.centres, "centres", 2))

    @classmethod
    def learn(cls, descriptors: ArrayLike, words: int, seed: int = 0, rounds: int = 12) -> Self:
        """Clusters by k-means. Lloyd's steps on `assign` are many times a float k-means' speed."""
        from scipy.sparse import csr_array

        descriptors = real_array(descriptors, "descriptors", 2)
        count = len(descriptors)
        random = np.random.default_rng(seed)
        centres = descriptors[random.choice(count, words, replace=count < words)]
        parts = np.array_split(descriptors, -(-count // _ROWS_PER_TASK))
        for _ in range(rounds):
            nearest = np.concatenate(list(map_tasks(cls(centres).assign, parts)))
            ones = np.ones(count, dtype=np.float32)
            members = csr_array((ones, (nearest, np.arange(count))), shape=(words, count))
            sizes = members.sum(axis=1)[:, None]
            spare = descriptors[random.choice(count, words)]  # for words that lost all members
            centres = np.where(sizes > 0, members @ descriptors / np.maximum(sizes, 1), spare)
        return cls(centres)

    def assign(self, descriptors: ArrayLike) -> Ints:
        """The word of each row."""
        return self.packed.assign(real_array(descriptors, "descriptors", 2))

    @cached_property
    def packed(self) -> _core.Codebook:
        return _core.Codebook(self.centres)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.centres,)  # `packed` suits this processor only
