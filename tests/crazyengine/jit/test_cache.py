"""A kernel is compiled again when anything that it uses changes, and only then."""

import importlib
import sys

import pytest

SOURCES = {
    "elsewhere/limits.py": "import numpy as np\nSTEP = 1\nTABLE = np.array([10, 20])\nOTHER = 100\nUNUSED = 0\n",
    "elsewhere/callee.py": "from crazyengine.jit import inline\n@inline\ndef double(x):\n    return 2 * x\n",
    "kernels/caller.py": """
from crazyengine.jit import kernel
from elsewhere import limits
from elsewhere.callee import double
from elsewhere.limits import STEP, TABLE

@kernel
def total(x):
    '''A docstring.'''
    return double(x) + STEP + TABLE[0] + limits.OTHER
""",
}


@pytest.fixture
def run_edited(tmp_path, monkeypatch):
    """Loads the kernel anew after replacing some text. Gives its result, and whether it came from the cache."""
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setattr("crazyengine.jit.cache._folder", lambda: tmp_path / "cache")

    def run(old="", new=""):
        for name, text in SOURCES.items():
            (tmp_path / name).parent.mkdir(exist_ok=True)
            (tmp_path / name).write_text(text.replace(old, new))
        importlib.invalidate_caches()
        total = importlib.import_module("kernels.caller").total
        result = total(1000)
        for name in [name for name in sys.modules if name.partition(".")[0] in ("elsewhere", "kernels")]:
            del sys.modules[name]
        return result, bool(total.stats.cache_hits)

    return run


@pytest.mark.parametrize(
    ("old", "new", "result", "is_cached"),
    [
        ("STEP = 1", "STEP = 2", 2112, False),
        ("[10, 20]", "[30, 20]", 2131, False),
        ("OTHER = 100", "OTHER = 200", 2211, False),
        ("2 * x", "3 * x", 3111, False),
        ("UNUSED = 0", "UNUSED = 1", 2111, True),
        ("A docstring.'''", "Another.'''\n    # A comment.", 2111, True),
    ],
)
def test_an_edit_recompiles_the_kernels_that_depend_on_it(run_edited, old, new, result, is_cached):
    assert run_edited() == (2111, False)
    assert run_edited(old, new) == (result, is_cached)
