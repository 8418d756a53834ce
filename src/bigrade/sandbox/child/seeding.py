"""Gives each run the same random numbers, also from generators made without a seed."""

import os
import random
from typing import Any

import numpy.random


def seed_generators() -> None:
    entropy = random.Random(0)
    seed = random.Random.seed

    def seed_reproducibly(self: random.Random, a: Any = None, version: int = 2) -> None:
        seed(self, entropy.getrandbits(64) if a is None else a, version)

    def reseed_child() -> None:
        random.seed()  # overrides the fork hook of `random`, which seeds from the OS

    random.Random.seed = seed_reproducibly  # type: ignore[method-assign]
    random.seed = random._inst.seed
    numpy.random.bit_generator.randbits = entropy.getrandbits  # type: ignore[attr-defined]
    numpy.random.seed(0)
    random.seed(0)
    # Advancing the stream at each fork gives the workers of a pool different numbers.
    os.register_at_fork(after_in_parent=entropy.random, after_in_child=reseed_child)
