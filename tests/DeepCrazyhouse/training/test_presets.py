"""Training settings from presets, files, the command line and Python."""

import re

import pytest

from DeepCrazyhouse import InputError, TrainConfig
from DeepCrazyhouse.rl.config import RLConfig
from DeepCrazyhouse.training.presets import load_config, preset_texts, read_settings
from driving import ROOT


def test_presets_load_and_the_default_is_the_default():
    assert {name: type(load_config(name)) for name in preset_texts() if name != "rl-sparse"} == dict.fromkeys(
        ["default", "crazyara", "demo", "finetune", "gpu", "rl", "sparse"], TrainConfig
    )
    assert RLConfig(**read_settings("rl-sparse", kind=RLConfig)).continuous
    assert load_config("default").model_dump() == TrainConfig().model_dump()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_a_file_and_overrides(tmp_path, encoding, newline):
    (tmp_path / "a.toml").write_text("# Größe\nchannels = 8 \nblocks = 2\nminutes = 3\n", encoding, newline=newline)
    config = load_config(str(tmp_path / "a.toml"), ["blocks=5", "mirror = False", "max_lr=1e-2", "total_it=9"])
    assert (config.channels, config.blocks, config.mirror, config.max_lr) == (8, 5, False, 0.01)
    assert (config.total_it, config.minutes) == (9, None)


@pytest.mark.parametrize(
    ("source", "override", "cause"),
    [
        ("default", "bach_size=1", "Unknown setting 'bach_size'. Did you mean 'batch_size'?"),
        ("default", "batch_size=0", "'0' for batch_size: it should be greater than 0"),
        ("default", "max_lr=nan", "for max_lr"),
        ("default", "optimizer_name=sgd", "'muon', 'adamw' or 'nag'"),
        ("default", "context=tpu", "auto, cpu, cuda, cuda:N or mps"),
        ("default", "tar_file=a", "--init"),
        ("default", "mirror", "KEY=VALUE"),
        ("crazyarra", "seed=1", "Did you mean 'crazyara'?"),
        ("missing.toml", "seed=1", "missing.toml does not exist"),
        (__file__, "seed=1", "not valid TOML"),
    ],
)
def test_mistakes_are_named(source, override, cause):
    with pytest.raises(InputError, match=re.escape(cause)):
        load_config(source, [override])


def test_a_file_may_put_keys_under_their_groups(tmp_path):
    file = tmp_path / "a.toml"
    file.write_text("seed = 7\n[network]\nblocks = 2\n[optimizer]\nmax_lr = 0.5\n[length]\nminutes = 3\n")
    config = load_config(str(file), ["max_lr=0.25"])
    assert config.model_dump(exclude_unset=True) == {"seed": 7, "blocks": 2, "max_lr": 0.25, "minutes": 3}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("[optimiser]\nmax_lr = 1", "Did you mean 'optimizer'?"),
        ("[optimizer]\nmaxlr = 1", "Did you mean 'max_lr'?"),
        ("[loss]\nmax_lr = 1", "has max_lr under [loss], but it belongs under [optimizer]"),
        ("max_lr = 1\n[optimizer]\nmax_lr = 2", "sets max_lr twice"),
        ("[blocks]\nmax_lr = 1", "for blocks"),
    ],
)
def test_mistakes_in_tables_are_named(tmp_path, text, cause):
    (tmp_path / "a.toml").write_text(text)
    with pytest.raises(InputError, match=re.escape(cause)):
        load_config(str(tmp_path / "a.toml"))


def test_every_setting_is_in_exactly_one_group():
    grouped = [key for keys in TrainConfig.keys_by_table().values() for key in keys]
    assert sorted(grouped) == sorted(TrainConfig.model_fields)


def test_assignments_are_checked_too():
    config = TrainConfig()
    with pytest.raises(InputError, match="Did you mean 'max_lr'"):
        config.maxlr = 1
    with pytest.raises(InputError, match="batch_size"):
        config.batch_size = -1


def test_every_setting_is_documented_under_its_table():
    page = (ROOT / "docs/training.md").read_text("utf-8")
    for table, keys in TrainConfig.keys_by_table().items():
        section = page.split(f"### `[{table}]`")[1].split("\n##")[0]
        assert [key for key in keys if f"`{key}`" not in section] == []
