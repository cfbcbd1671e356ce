"""Seeded damage. DEEPCRAZYHOUSE_FUZZ=N multiplies the rounds of every test by N."""

import contextlib
import os
import random

from DeepCrazyhouse import InputError


def rounds(count):
    """A generator for each round, so that a failing one can be had alone."""
    return map(random.Random, range(count * int(os.environ.get("DEEPCRAZYHOUSE_FUZZ", "1"))))


def mutated(rng, content, words=()):
    """With a few bytes changed, stretches dropped or repeated, `words` put in, or its end cut off."""
    text = bytearray(content)
    for _ in range(rng.choice([1, 1, 2, 5])):
        at, size = rng.randrange(len(text) + 1), rng.choice([1, 1, 2, 8, 60])
        piece = text[at : at + size]
        options = [rng.randbytes(len(piece)), b"", piece * rng.choice([2, 70]), *rng.sample(words, min(len(words), 3))]
        text[at : at + size] = rng.choice(options)
    return bytes(text[: rng.randrange(len(text) + 1)] if rng.random() < 0.1 else text)


def flipped(rng, content):
    at = rng.randrange(len(content))
    return content[:at] + bytes([content[at] ^ 1 << rng.randrange(8)]) + content[at + 1 :]


class Tally:
    """Allows InputError alone, and counts, since a fuzzer that never gets past the door tests nothing."""

    def __init__(self):
        self.accepted = self.refused = 0

    @contextlib.contextmanager
    def trial(self):
        try:
            yield
            self.accepted += 1
        except InputError:
            self.refused += 1

    def check(self):
        assert self.accepted
        assert self.refused
