import os
import signal
from pathlib import Path

import pytest
import setproctitle

from DeepCrazyhouse import InputError, import_mxnet
from driving import bundled_text, convert, invoke, made_once, settings_of

# The library finds the title's memory through the environment, so it must look before any test changes that.
setproctitle.getproctitle()
# A shell's background jobs ignore Ctrl-C, and so would every process that the tests start.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session")
def corpus():
    """The folder of reference material, which is not part of the repository."""
    folder = os.environ.get("DEEPCRAZYHOUSE_CORPUS")
    if not folder:
        pytest.skip("DEEPCRAZYHOUSE_CORPUS is not set")
    return Path(folder).resolve()


@pytest.fixture(scope="session")
def mx():
    try:
        return import_mxnet()
    except InputError:
        pytest.skip("MXNet does not load here")


@pytest.fixture(params=["gluon", "pytorch"])
def framework(request):
    if request.param == "gluon":
        request.getfixturevalue("mx")
    return request.param


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def device(request):
    import torch

    if request.param == "cuda" and not torch.cuda.is_available():
        pytest.skip("there is no CUDA GPU")
    return request.param


@pytest.fixture(scope="session")
def pgn_file(tmp_path_factory):
    """The first 200 bundled games."""
    path = tmp_path_factory.mktemp("games") / "games.pgn"
    path.write_bytes(b"[Event ".join(bundled_text().split(b"[Event ")[:201]))
    return path


@pytest.fixture(scope="session")
def data(pgn_file, tmp_path_factory):
    folder = tmp_path_factory.mktemp("data")
    convert(pgn_file, folder, dataset_type="auto", val_share=0.1, nb_games_per_file=40)
    return folder


@pytest.fixture(scope="session")
def run(data, tmp_path_factory):
    """The folder of a short run of the command, which has learnt a little."""
    options = settings_of(blocks=1, channels=16, batch_size=64, batch_steps=100, cpu_count=1, context="cpu")
    return made_once(tmp_path_factory, "run", lambda out: invoke("train", data, "-o", out, "--steps", 200, *options))
