"""The names under which the commands start the small UCI engines of this folder."""

import shlex
import sys
from pathlib import Path


def engine(script, *arguments):
    return "uci:" + shlex.join([sys.executable, str(Path(__file__).with_name(script)), *arguments])


def faulty(way):
    """The name of an engine that fails at its first move: by "crash", by "hang", or by playing `way`."""
    return engine("faulty_engine.py", way)


GREEDY = engine("greedy_engine.py")
