"""A vocabulary of descriptors."""

from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

import ctxdet._core as _core
from ctxdet._utils.arrays import Floats, Ints, real_array
from ctxdet._utils.parallel import map_tasks

_ROWS_PER_TASK = 16_384


@dataclass(frozen=True, eq=False)
class Codebook:
    """Assigns descriptors to the nearest of its (words, dimension) `centres`.

    Attributes:
        branches: if given, a descriptor goes to the nearest of these first, and then to the nearest
            in that one's share of the centres. The shares are equal, and in order.
    """

    centres: Floats
    branches: Floats | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "centres", real_array(self.centres, "centres", 2))

    @classmethod
    def learn(
        cls,
        descriptors: ArrayLike,
        words: int,
        seed: int = 0,
        rounds: int = 12,
        *,
        branches: int = 1,
    ) -> Self:
        """Clusters by k-means. Lloyd's steps on `assign` are many times a float k-means' speed."""
        from scipy.sparse import csr_array

        descriptors = real_array(descriptors, "descriptors", 2)
        if branches > 1:
            root = cls.learn(descriptors, branches, seed, rounds)
            nearest = root.assign(descriptors)
            shares = (
                np.vstack([descriptors[nearest == k], centre])
                for k, centre in enumerate(root.centres)
            )
            learn = partial(cls.learn, words=words // branches, seed=seed, rounds=rounds)
            return cls(np.vstack([own.centres for own in map_tasks(learn, shares)]), root.centres)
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
        return _core.Codebook(self.centres, self.branches)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.centres, self.branches)  # `packed` suits this processor only
