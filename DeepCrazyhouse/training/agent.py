"""TrainerAgent: from a dataset and settings to a trained model file."""

import contextlib
import hashlib
import math
import os
from collections.abc import Iterable
from typing import Any

import numpy as np
import onnx

from crazyengine.encoding.layouts import Layout
from crazyengine.errors import InputError, unknown_name
from crazyengine.inference import POLICY
from crazyengine.jit import Array
from crazyengine.model_paths import MODEL_FILE
from crazyengine.rules.variants import XIANGQI, variant_name
from DeepCrazyhouse.data.loader.batches import BatchMaker
from DeepCrazyhouse.data.loader.stream import BatchStream
from DeepCrazyhouse.data.phases import phase_names
from DeepCrazyhouse.data.samples import Samples, join_samples
from DeepCrazyhouse.data.store.dataset import Dataset
from DeepCrazyhouse.data.store.manifest import fingerprint_of
from DeepCrazyhouse.data.store.overlap import warn_of_flaws
from DeepCrazyhouse.data.store.planes import samples_from_planes
from DeepCrazyhouse.data.xiangqi.rules import import_pyffish
from DeepCrazyhouse.nets import models
from DeepCrazyhouse.nets.architectures import build_network
from DeepCrazyhouse.nets.model_files import read_model
from DeepCrazyhouse.nets.verify import write_checked
from DeepCrazyhouse.progress import log, process_title
from DeepCrazyhouse.storage import StrPath, sole_writer, write_file
from DeepCrazyhouse.training.backends.base import Backend
from DeepCrazyhouse.training.backends.choice import choose_machine, open_backend
from DeepCrazyhouse.training.checkpoints import Checkpoint, Checkpoints, Progress, read_checkpoint
from DeepCrazyhouse.training.config import TrainConfig, TrainObjects
from DeepCrazyhouse.training.distributed import DistributedContext
from DeepCrazyhouse.training.logger import Listener, Logger
from DeepCrazyhouse.training.loop import Loop
from DeepCrazyhouse.training.metrics import METRICS, Metrics, PositionGroups, measure
from DeepCrazyhouse.training.own_block import block_to_onnx
from DeepCrazyhouse.training.run_files import RunFiles
from DeepCrazyhouse.training.run_record import NETWORK_FILE, RunRecord, begin_run, changes_of, earlier_network
from DeepCrazyhouse.training.schedules import make_plan
from DeepCrazyhouse.training.snapshots import SnapshotWriter, trained_model
from DeepCrazyhouse.training.targets import check_learnable
from DeepCrazyhouse.training.training_data import TrainingData, check_fit

Final = tuple[int, float, float, float, float]
Best = tuple[int, Metrics]


class TrainerAgent:
    """Trains `net` and keeps the run in `train_config.export_dir`. Calling `train` again continues it.

    `net` is None for a new network as the config describes, a model file or run folder to start from, an ONNX model,
    or a Gluon HybridBlock that returns (value, policy logits) or (value, policy, auxiliary, wdl, plies).
    `val_data` is a dataset folder, or batches of (planes, value, policy) arrays. `train_data` is a dataset folder,
    by default the same one. Under torchrun the processes share each batch, and the first writes the run.
    `use_rtpt` shows progress in the process's title. Whatever does not fit together raises InputError.
    `warn_of_data` warns of a half-converted dataset, and of held-out games that are also trained on.
    """

    def __init__(
        self,
        net: Any,
        val_data: StrPath | TrainingData | Iterable[Any],
        train_config: TrainConfig | None = None,
        train_objects: TrainObjects | None = None,
        use_rtpt: bool = False,
        *,
        train_data: StrPath | TrainingData | None = None,
        warn_of_data: bool = True,
    ) -> None:
        self.config, self._objects = (train_config or TrainConfig()).model_copy(), train_objects or TrainObjects()
        self.progress, team = Progress(), DistributedContext.from_environment()
        self._val_data = Dataset(val_data) if isinstance(val_data, str | os.PathLike) else val_data
        dataset = train_data or self._val_data
        if isinstance(dataset, str | os.PathLike):
            dataset = Dataset(dataset)
        if not isinstance(dataset, TrainingData):
            raise InputError("With batches as val_data, name the training dataset's folder as train_data.")
        self._dataset = dataset
        if warn_of_data and team.leads and isinstance(dataset, Dataset):
            warn_of_flaws(dataset, self._val_data, "val", "test")
        self._parts = dataset.parts(dataset.first_split("train"))[: self.config.nb_parts]
        self.net, self.layout, self._origin = self._network(net)
        self.machine = choose_machine(self.config, self.net, team)
        for name in self._objects.metrics or ():
            if name not in METRICS:
                raise unknown_name("metric", name, METRICS)
        for name in self._objects.variant_metrics or ():
            variant_name(name.replace("giveaway", "antichess").removesuffix("960"))
        if given := self._objects.phase_weights:
            if min(given) < 0:
                raise InputError(f"phase_weights names the phase {min(given)}, but phases count from 0.")
            phases = max(len(phase_names(self.config.phase_definition)), max(given) + 1)
            self.config.phase_weights = tuple(given.get(phase, 1.0) for phase in range(phases))
        if self.layout.variant == XIANGQI:
            import_pyffish()
            self.config.mask_illegal_moves = False  # pyffish is far too slow to ask for every batch
        self._use_rtpt = use_rtpt
        self.listener: Listener | None = None
        kept = self.config.snapshots_per_doubling * (self.config.export_weights or self._origin != "block")
        self._snapshots = SnapshotWriter(self.config.export_dir, kept, self._model)

    def _network(self, net: Any) -> tuple[Any, Layout, str]:
        """The network, its layout, and a mark of where it came from."""
        config = self.config
        if isinstance(net, str | os.PathLike):
            net = read_model(net, "float32", config.layout)
        if not isinstance(net, onnx.ModelProto):
            layout = self._dataset.layout(config.layout)
            if net is not None:
                return net, layout, "block"
            net = earlier_network(config.export_dir, layout.variant) or build_network(config, layout, config.seed)
            return net, models.layout_of(net), "new"
        layout = models.layout_of(net)
        check_fit(layout, self._dataset)
        config.adopt(net)
        return models.with_batch_size(net, None), layout, models.fingerprint(net)

    def _validation_samples(self) -> tuple[Samples, str]:
        """The positions to validate on, and their fingerprint."""
        data = self._val_data
        if not isinstance(data, TrainingData):
            samples = join_samples([_samples_of_batch(batch, self.layout) for batch in data])
            return samples, hashlib.sha256(samples.target_labels.tobytes()).hexdigest()[:16]
        check_fit(self.layout, data)
        split = "val" if data.parts("val") else data.first_split("train", "test")
        if split == "train" and data.folder == self._dataset.folder:
            log.warning("There are no validation games, so training positions stand in. Their figures flatter.")
        return data.sample_positions(split, self.config.val_positions), fingerprint_of(data.parts(split))

    def train(self, cur_it: int | None = None) -> tuple[Final, Best]:
        """Train to the end, and write the best weights to model.onnx. A HybridBlock ends with them too.

        `cur_it` is the iteration at which a new run enters its schedules. Returns
        ((k_steps, value_loss, policy_loss, value_acc_sign, policy_acc), (k_steps of the best, its metrics)).
        """
        config, team = self.config, self.machine.team
        team.share(config.batch_size)
        plan = make_plan(config, self._objects, sum(part.positions for part in self._parts))
        config.check_loss()
        last_step = math.inf if plan.seconds else plan.iterations
        if team.size == 1:  # In a team only the leader looks at the folder, once the others can hear its refusal.
            RunFiles(config.export_dir).claim_all(last_step)
        validation, val_fingerprint = self._validation_samples()
        record, checkpoints = self._record(val_fingerprint), Checkpoints(config.export_dir)
        with open_backend(self.net, self.layout, config, self.machine) as backend, contextlib.ExitStack() as stack:
            if self._use_rtpt:
                stack.enter_context(process_title(config.name_initials))
            check_learnable(config, backend.output_widths, map(self._dataset.samples, self._parts))
            policy = self.layout.policy_of_size(backend.output_widths[POLICY])
            maker, groups = (
                BatchMaker(self.layout, policy),
                PositionGroups(self._dataset.variant, policy, config.phase_definition),
            )
            leaders_record, checkpoint = team.led(lambda: (record, self._begin(record, last_step, stack)))
            if changes := changes_of(leaders_record, record):
                raise InputError(f"Process {team.rank} does not train what the first does: {changes}.")
            self.progress = checkpoint.progress if checkpoint else Progress(step=cur_it or 0)
            if checkpoint:
                backend.load_state(checkpoint.arrays)
                log.info("Continuing %s from step %d.", config.export_dir, self.progress.step)
            log.info("Training with %s, in the layout %s.", self.machine, self.layout.name)
            order = config.batch_size, config.seed, config.shuffle_buffer, config.subsample, config.mirror
            stream = BatchStream(
                self._dataset, self._parts, BatchMaker(self.layout, policy, self.layout.variant != XIANGQI), *order
            )

            def validate() -> Metrics:
                return measure(backend.predict, maker.in_order(validation, config.batch_size // team.size), groups)

            with contextlib.closing(Logger(config, plan, self.progress, team.leads, self.listener)) as logger:
                parts = backend, stream, validate, checkpoints, self._snapshots, logger
                Loop(config, plan, self.layout, *parts, self.progress, team).run()
            if team.leads:
                self._export(backend, read_checkpoint(checkpoints.best), next(maker.in_order(validation)).planes)
        return self._result()

    def _begin(self, record: RunRecord, last_step: float, stack: contextlib.ExitStack) -> Checkpoint | None:
        """Take the run's folder until `stack` closes, and give the checkpoint to go on from."""
        folder = self.config.export_dir
        stack.enter_context(sole_writer(folder))
        RunFiles(folder).claim_all(last_step)
        if self.config.export_weights and self._origin == "block":
            block_to_onnx(self.net, self.layout)  # a block that cannot be exported must not show only at the end
        if not Checkpoints(folder).can_continue():
            (folder / NETWORK_FILE).unlink(missing_ok=True)  # After a crash it would not fit the new record.
        begin_run(folder, record)
        if self._origin != "block":
            write_file(folder / NETWORK_FILE, self.net.SerializeToString())
        checkpoint = Checkpoints(folder).newest()
        # Later steps were lost in a crash, and will be taken anew.
        RunFiles(folder).forget_snapshots_after(checkpoint.progress.step if checkpoint else 0)
        return checkpoint

    def _model(self, checkpoint: Checkpoint) -> onnx.ModelProto:
        """A block must hold the checkpoint's weights."""
        graph = block_to_onnx(self.net, self.layout) if self._origin == "block" else self.net
        return trained_model(graph, checkpoint, self.config.batch_size)

    def _export(self, backend: Backend, best: Checkpoint, planes: Array) -> None:
        if self.progress.step != best.progress.step:
            self._snapshots.write(Checkpoint(backend.state(), self.progress))
        backend.load_state(best.arrays)
        self._snapshots.write(best)
        if self.config.export_weights:
            RunFiles(self.config.export_dir).claim_models()  # A file may have come while the run was training.
            write_checked(self._model(best), self.config.export_dir / MODEL_FILE, planes, backend.predict(planes))

    def _record(self, val_fingerprint: str) -> RunRecord:
        own = (self._objects.lr_schedule, self._objects.momentum_schedule)
        return RunRecord(
            variant=self.layout.variant,
            layout=self.layout.name,
            data=str(self._dataset.folder.absolute()),
            settings=self.config.model_dump(mode="json"),
            fingerprints={
                "the training games": fingerprint_of(self._dataset.parts("train")),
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
