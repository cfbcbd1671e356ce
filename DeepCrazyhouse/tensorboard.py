"""Event files for TensorBoard."""

import contextlib
import io
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from tensorboardX import onnx_graph, summary
from tensorboardX.event_file_writer import EventsWriter
from tensorboardX.proto.event_pb2 import Event, SessionLog

from crazyengine.jit import Array
from DeepCrazyhouse.storage import name_in_errors


class EventLog:
    """A new event file in `folder`. TensorBoard hides what earlier files hold from `first_step` on.

    Events are written on the caller's thread. The library's SummaryWriter has a thread of its own, which dies on a full
    disk and leaves the caller waiting for ever.
    """

    def __init__(self, folder: Path, first_step: int, file_suffix: str = "") -> None:
        self._folder = folder
        folder.mkdir(parents=True, exist_ok=True)
        with name_in_errors(folder):
            # A relative name such as "s3:x" would be taken for an address.
            self._writer = EventsWriter(str(folder.absolute() / "events"), file_suffix)
        self._write(step=first_step, file_version="brain.Event:2")
        self._write(step=first_step, session_log=SessionLog(status=SessionLog.START))

    def add_scalars(self, scalars: Mapping[str, float], step: int) -> None:
        for name, value in scalars.items():
            self._write(step=step, summary=summary.scalar(name, float(value)))

    def add_histogram(self, name: str, values: Array, step: int) -> None:
        self._write(step=step, summary=summary.histogram(name, values, bins=64))

    def add_graph(self, onnx_file: Path) -> None:
        # The library prints every node.
        with contextlib.redirect_stdout(io.StringIO()):
            graph = onnx_graph.load_onnx_graph(str(onnx_file))
        self._write(graph_def=graph.SerializeToString())

    def close(self) -> None:
        with name_in_errors(self._folder):
            self._writer.close()

    def _write(self, **fields: Any) -> None:
        with name_in_errors(self._folder):
            self._writer.write_event(Event(wall_time=time.time(), **fields))
            self._writer.flush()
