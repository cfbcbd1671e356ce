"""The engine that `annotate`'s flags name, where those of an interrupted call stand in for any that are left out."""

import hashlib
import os
from collections.abc import Mapping
from importlib import metadata
from pathlib import Path

from crazyengine.errors import InputError
from crazyengine.player.engine import Engine
from crazyengine.player.tablebases import Tablebases
from DeepCrazyhouse.arena.engines import ENGINE_PREFIX
from DeepCrazyhouse.nets.model_files import read_model
from DeepCrazyhouse.progress import log
from DeepCrazyhouse.review.journal import AnnotationFlags, AnnotationJournal
from DeepCrazyhouse.review.outside_engine import OutsideEngine
from DeepCrazyhouse.runtimes import Runtime


def flags_in_force(
    journal: AnnotationJournal, model: str | None, nodes: int | None, layout: str | None, syzygy: str | None
) -> AnnotationFlags:
    """Return the given flags, with those of an interrupted call in place of any that are left out."""
    stored = journal.last_flags
    tables = os.fsdecode(stored.syzygy) if syzygy is None else syzygy
    return AnnotationFlags(
        nodes=nodes or stored.nodes,
        model=os.fsencode(_lasting_name(model) if model else _stored_model(journal)),
        layout=layout if model else layout or stored.layout,
        syzygy=os.fsencode(_checked_tables(tables)),
    )


def _lasting_name(model: str) -> str:
    """Return a model's name in a form that holds in any folder. One such as bundled:chess is no file."""
    if model.startswith(ENGINE_PREFIX):
        return model
    path = Path(model).expanduser()
    return str(path.absolute() if path.exists() else path)


def _stored_model(journal: AnnotationJournal) -> str:
    model = os.fsdecode(journal.last_flags.model)
    advice = f"Give --model, or delete {journal.path}."
    # A journal may have come with someone else's games, so it never starts a program.
    if model.startswith(ENGINE_PREFIX):
        raise InputError(f"The stopped run used {model!r}, which is started only if you name it. {advice}")
    if Path(model).is_absolute() and not Path(model).exists():
        raise InputError(f"The stopped run's model {model} is gone. {advice}")
    return model


def _checked_tables(path: str) -> str:
    """Return a SyzygyPath with absolute folders. Raises InputError if one has no tables."""
    problems: list[str] = []
    Tablebases(path, notify=problems.append)
    if problems:
        raise InputError(f'{problems[0]} Name another with --syzygy, or none with --syzygy "".')
    return os.pathsep.join(str(Path(folder).expanduser().absolute()) for folder in path.split(os.pathsep) if folder)


def open_engine(flags: AnnotationFlags, options: Mapping[str, str]) -> tuple[Engine | OutsideEngine, str]:
    """Return the engine, and in words all that its results depend on. `options` are for an outside engine."""
    model = os.fsdecode(flags.model)
    tables = {"SyzygyPath": os.fsdecode(flags.syzygy)} if flags.syzygy else {}
    engine: Engine | OutsideEngine
    if model.startswith(ENGINE_PREFIX):
        engine = OutsideEngine(model, {**tables, **options})
        name = f"{model!r} with the options {dict(sorted(options.items()))}" if options else repr(model)
    elif options:
        raise InputError("--option is for an outside engine, which --model uci:COMMAND names.")
    else:
        engine, name = _own_engine(model, flags.layout)
        engine.configure(tables)
    nodes = f"--nodes {flags.nodes}" if flags.nodes else "the usual nodes"
    with_tables = f", the tables in {tables['SyzygyPath']!r}" if tables else ""
    return engine, f"{nodes}, {name}{with_tables} and version {metadata.version('DeepCrazyhouse')}"


def _own_engine(model: str, layout: str | None) -> tuple[Engine, str]:
    if not model:
        return Engine(notify=log.info), "the bundled networks"
    graph = read_model(Path(model), layout=layout)
    checksum = hashlib.sha256(graph.SerializeToString()).hexdigest()[:12]
    return Engine(Runtime("cpu").load(graph), notify=log.info), f"the model of checksum {checksum}"
