"""TrainerAgent: from a dataset and settings to a trained model file."""

import contextlib
import hashlib
import os
from collections.abc import Iterable
from typing import Any

import numpy as np
import onnx

from crazyengine.cores import usable_cores
from crazyengine.encoding.layouts import Layout
from crazyengine.errors import InputError, unknown_name
from crazyengine.inference import POLICY
from DeepCrazyhouse.data.batches import BatchMaker
from DeepCrazyhouse.data.dataset import Dataset
from DeepCrazyhouse.data.dense import samples_from_planes
from DeepCrazyhouse.data.samples import Samples, join_samples
from DeepCrazyhouse.data.stream import BatchStream
from DeepCrazyhouse.export.checked import write_checked
from DeepCrazyhouse.export.exporter import note_progress
from DeepCrazyhouse.export.own_block import block_to_onnx
from DeepCrazyhouse.nets import models
from DeepCrazyhouse.nets.architectures import build_network
from DeepCrazyhouse.nets.files import read_model
from DeepCrazyhouse.progress import log
from DeepCrazyhouse.storage import StrPath, sole_writer, write_file
from DeepCrazyhouse.training.backends.base import open_backend, weights_of
from DeepCrazyhouse.training.checkpoints import Checkpoint, Checkpoints, Progress, read_checkpoint
from DeepCrazyhouse.training.config import TrainConfig, TrainObjects
from DeepCrazyhouse.training.evaluation import check_fit
from DeepCrazyhouse.training.logbook import Logbook
from DeepCrazyhouse.training.loop import Loop
from DeepCrazyhouse.training.metrics import METRICS, Metrics, measure
from DeepCrazyhouse.training.plan import make_plan
from DeepCrazyhouse.training.run import MODEL_FILE, NETWORK_FILE, RunRecord, begin_run

Final = tuple[int, float, float, float, float]
Best = tuple[int, Metrics]


class TrainerAgent:
    """Trains `net` and keeps the run in `train_config.export_dir`. Calling `train` again continues it.

    `net` is None for a new network as the config describes, a model file or run folder to start from, an ONNX model,
    or a Gluon HybridBlock that returns (value, policy logits) or (value, policy, auxiliary, wdl, plies).
    `val_data` is a dataset folder, or batches of (planes, value, policy) arrays. `train_data` is a dataset folder,
    by default the same one. Whatever does not fit together raises InputError.
    """

    def __init__(
        self,
        net: Any,
        val_data: StrPath | Iterable[Any],
        train_config: TrainConfig | None = None,
        train_objects: TrainObjects | None = None,
        use_rtpt: bool = False,
        *,
        train_data: StrPath | None = None,
    ) -> None:
        self.config, self._objects = (train_config or TrainConfig()).model_copy(), train_objects or TrainObjects()
        self.progress = Progress()
        self._val_data = Dataset(val_data) if isinstance(val_data, str | os.PathLike) else val_data
        dataset = Dataset(train_data) if train_data else self._val_data
        if not isinstance(dataset, Dataset):
            raise InputError("With batches as val_data, name the training dataset's folder as train_data.")
        self._dataset = dataset
        self._parts = dataset.parts(dataset.first_split("train"))[: self.config.nb_parts]
        self.net, self.layout, self._origin = self._network(net)
        for name in self._objects.metrics or ():
            if name not in METRICS:
                raise unknown_name("metric", name, METRICS)
        if use_rtpt:
            log.warning("use_rtpt has no effect: progress shows in the bar, not in the process title.")

    def _network(self, net: Any) -> tuple[Any, Layout, str]:
        """The network, its layout, and a mark of where it came from."""
        config = self.config
        if isinstance(net, str | os.PathLike):
            net = read_model(net, "float32")
        if not isinstance(net, onnx.ModelProto):
            layout = self._dataset.layout(config.layout)
            return (
                (build_network(config, layout, config.seed), layout, "new") if net is None else (net, layout, "block")
            )
        layout = models.layout_of(net)
        check_fit(layout, self._dataset)
        config.adopt(net)
        return models.with_batch_size(net, None), layout, models.fingerprint(net)

    def _validation_samples(self) -> tuple[Samples, str]:
        """The positions to validate on, and their fingerprint."""
        data = self._val_data
        if not isinstance(data, Dataset):
            samples = join_samples([_samples_of_batch(batch, self.layout) for batch in data])
            return samples, hashlib.sha256(samples.target_labels.tobytes()).hexdigest()[:16]
        check_fit(self.layout, data)
        split = "val" if data.parts("val") else data.first_split("train", "test")
        if split == "train" and data.folder == self._dataset.folder:
            log.warning("There are no validation games, so training positions stand in. Their figures flatter.")
        return data.draw(split, self.config.val_positions), data.fingerprint(split)

    def train(self, cur_it: int | None = None) -> tuple[Final, Best]:
        """Train to the end, and write the best weights to model.onnx. A HybridBlock ends with them too.

        `cur_it` is the iteration at which a new run enters its schedules. Returns
        ((k_steps, value_loss, policy_loss, value_acc_sign, policy_acc), (k_steps of the best, its metrics)).
        """
        config, folder = self.config, self.config.export_dir
        plan = make_plan(config, self._objects, sum(part.positions for part in self._parts))
        validation, val_fingerprint = self._validation_samples()
        threads = config.cpu_count or usable_cores()
        with open_backend(self.net, self.layout, config, threads) as backend, sole_writer(folder):
            policy = self.layout.policy_of_size(backend.output_widths[POLICY])
            if config.export_weights and self._origin == "block":
                block_to_onnx(self.net, self.layout)  # a block that cannot be exported must not show only at the end
            begin_run(folder, self._record(val_fingerprint))
            checkpoints = Checkpoints(folder)
            self.progress = Progress(step=cur_it or 0)
            if checkpoint := checkpoints.newest():
                backend.load_state(checkpoint.arrays)
                self.progress = checkpoint.progress
                log.info("Continuing %s from step %d.", folder, self.progress.step)
            graph = folder / NETWORK_FILE if isinstance(self.net, onnx.ModelProto) else None
            if graph:
                write_file(graph, self.net.SerializeToString())
            log.info("Training with %s on %d CPU thread(s), in the layout %s.", backend.name, threads, self.layout.name)
            maker = BatchMaker(self.layout, policy)
            stream = BatchStream(
                self._dataset,
                self._parts,
                BatchMaker(self.layout, policy),
                config.batch_size,
                config.seed,
                config.shuffle_buffer,
                config.subsample,
                config.mirror,
            )

            def validate() -> Metrics:
                return measure(backend.predict, maker.in_order(validation, config.batch_size))

            with contextlib.closing(Logbook(config, plan, self.progress, graph)) as logbook:
                Loop(config, plan, self.layout, backend, stream, validate, checkpoints, logbook, self.progress).run()
            best = read_checkpoint(checkpoints.best)
            backend.load_state(best.arrays)
            if config.export_weights:
                planes = next(maker.in_order(validation)).planes
                model = self._model(best)
                write_checked(model, folder / MODEL_FILE, planes, backend.predict(planes))
        return self._result()

    def _model(self, best: Checkpoint) -> onnx.ModelProto:
        if self._origin == "block":
            model = block_to_onnx(self.net, self.layout)
        else:
            model = models.with_weights(self.net, weights_of(best.arrays))
        note_progress(model, best.progress, self.config.batch_size)
        return model

    def _record(self, val_fingerprint: str) -> RunRecord:
        own = (self._objects.lr_schedule, self._objects.momentum_schedule)
        return RunRecord(
            variant=self.layout.variant,
            layout=self.layout.name,
            data=str(self._dataset.folder),
            settings=self.config.model_dump(mode="json"),
            fingerprints={
                "the training games": self._dataset.fingerprint("train"),
                "the validation games": val_fingerprint,
                "the network to start from": self._origin,
                "your own schedules": str([schedule and [schedule(10**n) for n in range(5)] for schedule in own]),
            },
        )

    def _result(self) -> tuple[Final, Best]:
        last, best = self.progress.last, self.progress.best
        assert last is not None and best is not None  # the loop raises otherwise
        m = last.metrics
        final = last.k_steps, m["value_loss"], m["policy_loss"], m["value_acc_sign"], m["policy_acc"]
        return final, (best.k_steps, best.metrics)


def _samples_of_batch(batch: Any, layout: Layout) -> Samples:
    x, value, policy = (item.asnumpy() if hasattr(item, "asnumpy") else np.asarray(item) for item in batch[:3])
    if policy.ndim == 1:
        raise InputError("Validation batches need whole policy vectors: an index does not say which order it is in.")
    return samples_from_planes(layout, x, value, policy)
