"""CrazyAra's datasets and RecordIO files, read and written."""

import os
import queue
import random
import shutil
import subprocess
import sys
import zlib

import numpy as np
import pytest
import zarr

from DeepCrazyhouse import (
    InputError,
    Planes2RecConverter,
    TrainConfig,
    TrainerAgent,
    load_pgn_dataset,
    prepare_policy,
    update_network,
)
from DeepCrazyhouse.data.store import recordio
from DeepCrazyhouse.data.store.dataset import Dataset
from DeepCrazyhouse.data.store.dump import dump_dataset
from DeepCrazyhouse.data.store.part_reader import open_part
from DeepCrazyhouse.training.evaluation import evaluate_model
from driving import cli_json, convert, overall, tiny_config

CRAZYARAS_FILTERS = {"min_elo_both": 2000, "termination_conditions": ["Normal"], "min_number_moves": 5}


def write_part(path, **arrays):
    """Write a zarr folder as CrazyAra's engine does, and zip it if the path asks for that."""
    group = zarr.open_group(path.with_suffix(".zarr"), mode="w", zarr_format=2)
    for name, values in arrays.items():
        group.create_array(name, data=values, chunks=(128, *values.shape[1:]))
    if path.suffix == ".zip":
        shutil.make_archive(path.with_suffix(""), "zip", path.with_suffix(".zarr"))
        shutil.rmtree(path.with_suffix(".zarr"))


@pytest.fixture(scope="module")
def arrays(data):
    loaded = load_pgn_dataset("val", data_dir=data, layout="crazyhouse-v1")._asdict()
    return {name: values for name, values in loaded.items() if name != "pgn_dataset"}


def all_arrays(group):
    return {name: array for name, array in group.members(max_depth=None) if isinstance(array, zarr.Array)}


def test_its_converters_folder_opens_as_it_is(corpus, tmp_path):
    zipped = corpus / "crazyara/golden/sample_crazyhouse_0.zip"
    for split in ("train", "val", "mate_in_one"):
        folder = tmp_path / f"planes/lichess/phaseNone/{split}/2024-01-01-10-00-00"
        folder.mkdir(parents=True)
        shutil.copyfile(zipped, folder / zipped.name)
    before = sorted(tmp_path.rglob("*"))
    info = cli_json("info", tmp_path)
    assert (info["layout"], info["splits"]["val"]["games"], info["positions"]) == ("crazyhouse-v1", 20, 3 * 1131)
    loaded = load_pgn_dataset("mate_in_one", data_dir=tmp_path / "planes")
    for name in ("start_indices", "x", "y_value", "y_policy", "plys_to_end"):
        np.testing.assert_array_equal(getattr(loaded, name), open_part(zipped)[name][:])
    assert sorted(tmp_path.rglob("*")) == before
    _, (_, best) = TrainerAgent(None, tmp_path, tiny_config(tmp_path / "run", val_positions=10**5)).train()
    assert evaluate_model(tmp_path / "run", tmp_path)["policy_loss"] == pytest.approx(best["policy_loss"], abs=1e-4)
    convert(corpus / "crazyara/golden/sample_crazyhouse.pgn", tmp_path / "ours", **CRAZYARAS_FILTERS)
    # Its converter's planes differ a little from its engine's, which are ours.
    assert evaluate_model(tmp_path / "run", tmp_path / "ours")["policy_loss"] == pytest.approx(
        best["policy_loss"], abs=5e-3
    )


def test_our_planes_have_its_arrays_types_and_folders(corpus, tmp_path):
    convert(corpus / "crazyara/golden/sample_crazyhouse.pgn", tmp_path, format="planes", **CRAZYARAS_FILTERS)
    (part,) = tmp_path.glob("train/*/*.zip")
    ours = all_arrays(open_part(part))
    theirs = all_arrays(open_part(corpus / "crazyara/golden/sample_crazyhouse_0.zip"))
    for name, array in theirs.items():
        assert (ours[name].dtype.kind, ours[name].shape) == (array.dtype.kind, array.shape), name
        assert array.dtype.kind == "S" or ours[name].dtype == array.dtype
        if name not in ("x", "phase_vector"):
            np.testing.assert_array_equal(ours[name][:], array[:], name)
    assert ours["x"].chunks == theirs["x"].chunks
    same = [channel for channel in range(34) if channel not in (12, 13, 26, 33)]  # repetition, en passant, clock
    np.testing.assert_array_equal(ours["x"][:][:, same], theirs["x"][:][:, same])


@pytest.mark.slow
def test_zarr_2_opens_our_planes(pgn_file, tmp_path):
    convert(pgn_file, tmp_path / "data", format="planes", max_games=5)
    packages = ["zarr<3", "numcodecs<0.16", "asciitree", "fasteners", "deprecated", "wrapt"]
    install = [sys.executable, "-m", "pip", "install", "-q", "--no-deps", "--target", tmp_path / "old"]
    subprocess.run(install + packages, check=True)
    code = "import sys, zarr; g = zarr.group(store=zarr.ZipStore(sys.argv[1], mode='r')); "
    code += "print(zarr.__version__[0], g['x'][:].sum(), g['statistics/number_selected_games'][0], g['metadata'][0, 0])"
    command = [sys.executable, "-c", code, *tmp_path.glob("data/train/*/*.zip")]
    printed = subprocess.check_output(command, env=os.environ | {"PYTHONPATH": str(tmp_path / "old")}, text=True)
    assert printed == f"2 {load_pgn_dataset(data_dir=tmp_path / 'data').x.sum()} 5 b'Event'\n"


def test_older_files_lack_arrays(arrays, tmp_path):
    write_part(tmp_path / "train/a/old.zip", **{name: a for name, a in arrays.items() if name != "plys_to_end"})
    assert load_pgn_dataset(data_dir=tmp_path).plys_to_end is None
    dataset = Dataset(tmp_path)
    np.testing.assert_array_equal(dataset.samples(*dataset.parts()).plies_left, arrays["plys_to_end"])


@pytest.mark.parametrize("name", ["data_gpu_0.zarr", "2024.zip"])
def test_its_engines_self_play_has_room_to_spare(arrays, run, tmp_path, name):
    rows = len(arrays["x"])
    policy = 0.75 * arrays["y_policy"].astype(np.float32)
    policy[:, 0] += 0.25
    q = np.linspace(-0.9, 0.9, rows, dtype=np.float32)
    starts = np.zeros(rows, np.int32)
    starts[: len(arrays["start_indices"]) + 1] = [*arrays["start_indices"], rows]
    filled = arrays | {
        "y_policy": policy,
        "y_best_move_q": q,
        "start_indices": starts,
        "plys_to_end": arrays["plys_to_end"] + 1,
    }
    padded = {key: np.concatenate([values, np.zeros_like(values[:200])]) for key, values in filled.items()}
    write_part(tmp_path / "export/train/crazyhouse/a" / name, **padded)
    dataset = Dataset(tmp_path / "export")
    assert [dataset.describe()[key] for key in ("games", "positions")] == [len(arrays["start_indices"]), rows]
    samples = dataset.samples(*dataset.parts("train"))
    np.testing.assert_allclose(np.tanh(samples.evals / 543), q, atol=2e-3)
    np.testing.assert_array_equal(samples.plies_left, arrays["plys_to_end"])
    assert set(samples.target_weights.tolist()) - {1} == {0.25, 0.75}
    mixed = load_pgn_dataset(q_value_ratio=0.25, data_dir=tmp_path / "export").y_value
    np.testing.assert_allclose(mixed, 0.75 * arrays["y_value"] + 0.25 * q, atol=1e-6)
    TrainerAgent(None, tmp_path / "export", tiny_config(tmp_path / "run", total_it=2)).train()
    answers = queue.SimpleQueue()
    folders = dict.fromkeys(["planes_train_dir", "planes_val_dir"], tmp_path / "export/train/crazyhouse")
    update_network(
        answers, 0, tmp_path / "run/model.onnx", None, False, folders, TrainConfig(total_it=2, cpu_count=1), tmp_path
    )
    assert answers.get_nowait() == 1


def test_what_cannot_be_read_is_named(arrays, pgn_file, tmp_path):
    for phase in "01":
        write_part(tmp_path / f"phase{phase}/train/a/a.zip", **arrays)
    with pytest.raises(InputError, match=r"several datasets.*phase0, .*phase1"):
        Dataset(tmp_path)
    with pytest.raises(InputError, match="only positions"):
        list(dump_dataset(Dataset(tmp_path / "phase0")))
    with pytest.raises(InputError, match="cannot be added to"):
        convert(pgn_file, tmp_path / "phase0")
    other = tmp_path / "phase0/train/a/b.zip"
    x = arrays["x"]
    with_51_channels = np.concatenate([x, x[:, :17]], axis=1)
    for planes, cause in ((x[:, :30], "none of CrazyAra's layouts"), (with_51_channels, "mixes layouts")):
        write_part(other, **arrays | {"x": planes})
        with pytest.raises(InputError, match=cause):
            Dataset(tmp_path / "phase0")
    other.write_bytes(other.read_bytes()[:500])
    with pytest.raises(InputError, match=r"b\.zip is damaged"):
        Dataset(tmp_path / "phase0")


def test_promotions_to_a_king_are_not_erased_by_drops():
    policies = np.eye(2316, dtype=np.float32)
    assert (prepare_policy(policies, True, False).sum(axis=1) == 1).all()


def test_its_records_are_read(corpus, tmp_path):
    for ending in ("rec", "idx"):
        shutil.copyfile(corpus / f"crazyara/golden/sample.{ending}", tmp_path / f"train.{ending}")
    golden = np.load(corpus / "crazyara/golden/planes_crazyhouse_v1.npz")
    dataset = Dataset(tmp_path)
    samples = dataset.samples(*dataset.parts())
    layout = dataset.layout()
    np.testing.assert_array_equal(layout.encode(samples.positions, False)[:, :12], golden["planes"][:8, :12])
    np.testing.assert_array_equal(layout.policy(flat=True).index[samples.target_labels], golden["flat_index"][:8])
    assert samples.results.tolist() == [key % 3 - 1 for key in range(8)]


def test_mxnet_reads_our_records(pgn_file, tmp_path, mx):
    convert(pgn_file, tmp_path, format="rec", max_games=9, nb_games_per_file=5)
    reader = mx.recordio.MXIndexedRecordIO(str(tmp_path / "train.idx"), str(tmp_path / "train.rec"), "r")
    parts = [load_pgn_dataset(part_id=part, data_dir=tmp_path) for part in range(2)]
    x = np.concatenate([part.x for part in parts])
    values = np.concatenate([part.y_value for part in parts])
    policies = np.concatenate([part.y_policy for part in parts])
    assert reader.keys == list(range(len(x)))
    for key in random.Random(0).sample(reader.keys, 100):
        header, planes = mx.recordio.unpack(reader.read_idx(key))
        assert (header.id, *header.label) == (key, values[key], policies[key].argmax())
        assert zlib.decompress(planes) == x[key].tobytes()


def test_payloads_with_the_magic_number_are_framed_as_mxnet_does(tmp_path, mx):
    rng = random.Random(0)
    writer = mx.recordio.MXRecordIO(str(tmp_path / "a.rec"), "w")
    payloads = [
        b"".join(rng.choices([b"\x0a\x23\xd7\xce", b"ab", b"abcd", b"a"], k=rng.randrange(1, 9))) for _ in range(300)
    ]
    for payload in payloads:
        writer.write(payload)
    writer.close()
    assert b"".join(map(recordio.frame, payloads)) == (tmp_path / "a.rec").read_bytes()
    assert list(recordio.payloads((tmp_path / "a.rec").read_bytes())) == payloads


def test_the_trainer_reads_records_made_from_a_dataset(data, run, tmp_path):
    for split in ("train", "val"):
        Planes2RecConverter(split, data_dir=data, rec_dir=tmp_path, layout="tactics").convert_all_planes_to_rec()
    ours, theirs = (overall(evaluate_model(run, folder)) | {"plys_to_end_loss": 0} for folder in (tmp_path, data))
    assert ours == pytest.approx(theirs, abs=1e-5)
    assert TrainerAgent(run, tmp_path, tiny_config(tmp_path / "run")).train()[0][4] > 0.2
    (tmp_path / "val.rec").write_bytes((tmp_path / "val.rec").read_bytes()[:-9])
    with pytest.raises(InputError, match=r"val\.rec is damaged"):
        evaluate_model(run, tmp_path)
