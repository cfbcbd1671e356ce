"""Seeded damage. DEEPCRAZYHOUSE_FUZZ=N multiplies the rounds of every test by N."""

import contextlib
import os
import random

from DeepCrazyhouse import InputError


def rounds(count):
    """Return a seeded generator for each round, so that a failing round can be repeated alone."""
    return map(random.Random, range(count * int(os.environ.get("DEEPCRAZYHOUSE_FUZZ", "1"))))


def mutated(rng, content, words=()):
    """Return the content with bytes changed, stretches dropped or repeated, `words` put in, or its end cut off."""
    text = bytearray(content)
    for _ in range(rng.choice([1, 1, 2, 5])):
        start = rng.randrange(len(text) + 1)
        end = start + rng.choice([1, 1, 2, 8, 60])
        piece = text[start:end]
        options = [rng.randbytes(len(piece)), b"", piece * rng.choice([2, 70]), *rng.sample(words, min(len(words), 3))]
        text[start:end] = rng.choice(options)
    return bytes(text[: rng.randrange(len(text) + 1)] if rng.random() < 0.1 else text)


def flipped(rng, content):
    """Return the content with one bit flipped."""
    changed = bytearray(content)
    offset = rng.randrange(len(content))
    changed[offset] ^= 1 << rng.randrange(8)
    return bytes(changed)


class Trials:
    """Lets a trial succeed or raise InputError. Both must happen, since input that is always refused tests little."""

    def __init__(self):
        self.accepted = 0
        self.refused = 0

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
