"""TrainerAgent, which takes a network, games and settings to a trained model file."""

import contextlib
import math
import os
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import onnx

from crazyengine.encoding.policy import PolicyOrder
from crazyengine.errors import InputError, unknown_name
from crazyengine.interfaces import POLICY
from crazyengine.jit import Array
from crazyengine.model_paths import MODEL_FILE
from crazyengine.rules.lookup import variant_name
from crazyengine.rules.variants import XIANGQI
from DeepCrazyhouse.backends.base import Backend
from DeepCrazyhouse.backends.distributed import DistributedContext
from DeepCrazyhouse.data.loader.batches import BatchMaker
from DeepCrazyhouse.data.loader.stream import BatchStream
from DeepCrazyhouse.data.samples import Samples
from DeepCrazyhouse.data.store.dataset import Dataset
from DeepCrazyhouse.data.store.manifest import fingerprint_of
from DeepCrazyhouse.data.store.overlap import warn_of_flaws
from DeepCrazyhouse.data.xiangqi.rules import import_pyffish
from DeepCrazyhouse.nets.verify import write_checked
from DeepCrazyhouse.ownership import OwnFiles
from DeepCrazyhouse.progress import log, process_title
from DeepCrazyhouse.storage import StrPath, sole_writer
from DeepCrazyhouse.training.backend_choice import choose_machine, open_backend
from DeepCrazyhouse.training.checkpoints import Checkpoint, Checkpoints, Progress, read_checkpoint
from DeepCrazyhouse.training.config import OF_ONE_PROCESS, OwnMetric, TrainConfig, TrainObjects
from DeepCrazyhouse.training.logger import Listener, TrainingLogger
from DeepCrazyhouse.training.loop import TrainingLoop
from DeepCrazyhouse.training.metrics import METRICS, Metrics, NestedMetrics, PositionGroups, measure
from DeepCrazyhouse.training.network_trainer import NetworkTrainer
from DeepCrazyhouse.training.resolution import resolve_training
from DeepCrazyhouse.training.run_files import RunFiles
from DeepCrazyhouse.training.run_record import NETWORK_FILE, ORIGIN, RunRecord, begin_run, describe_changes
from DeepCrazyhouse.training.schedules import Plan, make_plan
from DeepCrazyhouse.training.snapshots import SnapshotWriter, trained_model
from DeepCrazyhouse.training.starting_network import open_starting_network, read_start
from DeepCrazyhouse.training.targets import check_learnable
from DeepCrazyhouse.training.training_data import (
    TrainingData,
    ValidationSet,
    check_fit,
    validation_set_of_batches,
    validation_split,
)

# A user's own schedule is recognized, when a run is continued, by its values at these iterations.
_SCHEDULE_PROBES = (1, 10, 100, 1000, 10_000)

# A short run's extra validations wait until it has trained on so much. They then take under a sixth of its time.
_SAMPLES_PER_VALIDATED_POSITION = 2
_MIN_STEPS_TO_VALIDATE = 8


class FinalResult(NamedTuple):
    """A run's last validation."""

    k_steps: int
    value_loss: float
    policy_loss: float
    value_acc_sign: float
    policy_acc: float


class BestResult(NamedTuple):
    """A run's best validation, whose weights are the model's."""

    k_steps: int
    metrics: Metrics


class TrainingOutcome(NamedTuple):
    """What `train` returns. Programs unpack it like CrazyAra's tuples, so the fields' order is fixed."""

    final: FinalResult
    best: BestResult


class TrainerAgent:
    """Trains `net` and keeps the run in `train_config.export_dir`. Calling `train` again continues the run.

    `net` is None for a new network as the config describes, a model file or run folder to start from, an ONNX model,
    or a Gluon HybridBlock that returns (value, policy logits) or (value, policy, auxiliary, wdl, plies).
    `val_data` is a dataset folder, any other TrainingData, or batches of (planes, value, policy) arrays.
    `train_data` is a dataset folder or any other TrainingData, and by default the same as `val_data`.
    `use_rtpt` shows the progress in the process's title.
    `warn_of_data` warns of a half-converted dataset, and of held-out games that are also trained on.
    `is_update` marks the run as the training of a contender, which a later update may replace.

    Under torchrun the processes share each batch, and the main process writes the run.
    InputError is raised if the network, the games and the settings do not fit together.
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
        is_update: bool = False,
    ) -> None:
        request = train_config or TrainConfig()
        self.progress = Progress()
        self.listener: Listener | None = None
        self._objects = train_objects or TrainObjects()
        self._use_rtpt = use_rtpt
        self._is_update = is_update
        distributed = DistributedContext.from_environment()

        self._val_data = Dataset(val_data) if isinstance(val_data, str | os.PathLike) else val_data
        self._train_data = _open_train_data(train_data or self._val_data)
        if warn_of_data and distributed.is_main and isinstance(self._train_data, Dataset):
            warn_of_flaws(self._train_data, self._val_data, "val", "test")
        self._train_data.first_split("train")  # This raises if there are no training games.

        start = read_start(net, request, self._train_data)
        with distributed.quiet_unless_main():
            self.config = resolve_training(
                request, start, self._train_data, phase_weights=self._objects.phase_weights, is_update=is_update
            )
            if not is_update:
                self.config.warn_of_unused(request.given())
        self._train_parts = self._train_data.parts("train")[: self.config.nb_parts]
        self._network = open_starting_network(start or net, self.config, self._train_data)
        self.net = self._network.net
        self.layout = self._network.layout
        self.machine = choose_machine(self.config, self.net, distributed)

        self._own_metrics = _own_metrics(self._objects)
        for name in self._objects.variant_metrics or ():
            variant_name(name.removesuffix("960"))  # This checks it. CrazyAra lists Chess960 as a variant of its own.
        if self.layout.variant == XIANGQI:
            import_pyffish()  # Validation needs it, and a missing library should show now.

        # A snapshot is an ONNX file, and without export_weights a block need not be expressible as one.
        can_snapshot = self.config.export_weights or not self._network.is_block
        per_doubling = self.config.snapshots_per_doubling if can_snapshot else 0
        self._snapshots = SnapshotWriter(self.config.export_dir, per_doubling, self._model_of)

    def train(self, cur_it: int | None = None) -> TrainingOutcome:
        """Train to the end, and write the best weights to model.onnx. A HybridBlock is left with those weights too.

        `cur_it` is the step at which a new run begins to count, and so where it enters its schedules. It does not move
        the schedules of a run that is timed by `minutes`, because those follow the clock.
        """
        config = self.config
        distributed = self.machine.distributed
        with contextlib.ExitStack() as stack:
            stack.enter_context(distributed.quiet_unless_main())
            plan = self._check_and_plan()
            validation = self._validation_set()
            record = self._run_record(validation.fingerprint)

            backend = stack.enter_context(open_backend(self.net, self.layout, config, self.machine, self._objects.loss))
            if self._use_rtpt:
                stack.enter_context(process_title(config.name_initials))
            check_learnable(config, backend.output_widths, map(self._train_data.samples, self._train_parts))
            policy = self.layout.policy_of_size(backend.output_widths[POLICY])

            checkpoint = self._join_run(record, plan, stack)
            if checkpoint:
                self.progress = checkpoint.progress
                backend.load_state(checkpoint.arrays)
                log.info("Continuing %s from step %d.", config.export_dir, self.progress.step)
            else:
                self.progress = Progress(step=cur_it or 0)

            log.info("Training with %s, in the layout %s.", self.machine, self.layout.name)
            self._run_loop(plan, backend, policy, validation.samples)
            if distributed.is_main:
                probe_batch = next(BatchMaker(self.layout, policy).in_order(validation.samples))
                self._export(backend, probe_batch.planes)
        return self._result()

    def _check_and_plan(self) -> Plan:
        """Refuse bad settings and a taken folder before any slow work begins, and return the run's plan."""
        config = self.config
        distributed = self.machine.distributed
        distributed.batch_size_per_process(config.batch_size)
        plan = make_plan(config, self._objects, positions=sum(part.positions for part in self._train_parts))
        config.check_loss()
        # With several processes this check waits for `_open_run_folder`, from where a refusal reaches all of them.
        if distributed.world_size == 1:
            RunFiles(config.export_dir).claim_all(plan.last_step)
        return plan

    def _validation_set(self) -> ValidationSet:
        data = self._val_data
        if not isinstance(data, TrainingData):
            return validation_set_of_batches(data, self.layout)
        check_fit(self.layout, data)
        split = validation_split(data)
        if split == "train" and data.folder == self._train_data.folder:
            log.warning("There are no validation games, so training positions stand in. Their metrics look too good.")
        return ValidationSet(data.sample_positions(split, self.config.val_positions), fingerprint_of(data.parts(split)))

    def _run_record(self, val_fingerprint: str) -> RunRecord:
        own_schedules = [
            list(map(schedule, _SCHEDULE_PROBES)) if schedule is not None else None
            for schedule in (self._objects.lr_schedule, self._objects.momentum_schedule)
        ]
        return RunRecord(
            variant=self.layout.variant,
            layout=self.layout.name,
            data=str(self._train_data.folder.absolute()),
            settings=self.config.model_dump(mode="json"),
            fingerprints={
                "the training games": fingerprint_of(self._train_data.parts("train")),
                "the validation games": val_fingerprint,
                ORIGIN: self._network.origin,
                "your own schedules": str(own_schedules),
            },
            is_update=self._is_update,
        )

    def _join_run(self, record: RunRecord, plan: Plan, stack: contextlib.ExitStack) -> Checkpoint | None:
        """Have the main process open the run's folder. Every process gets the checkpoint to continue from, if any."""
        distributed = self.machine.distributed
        checkpoint = distributed.broadcast_result(lambda: self._open_run_folder(record, plan, stack))
        main_record = distributed.broadcast_result(lambda: record)
        changes = describe_changes(main_record, record, may_differ=OF_ONE_PROCESS)
        if changes:
            raise InputError(f"Process {distributed.rank} does not train what the first does: {changes}.")
        return checkpoint

    def _open_run_folder(self, record: RunRecord, plan: Plan, stack: contextlib.ExitStack) -> Checkpoint | None:
        """Lock the run's folder until `stack` closes, write what the run starts with, and return its checkpoint."""
        folder = self.config.export_dir
        checkpoints = Checkpoints(folder)
        stack.enter_context(sole_writer(folder))
        RunFiles(folder).claim_all(plan.last_step)
        if self.config.export_weights and self._network.is_block:
            self._network.to_onnx()  # A block that cannot be exported should fail now, not after the training.

        if not checkpoints.can_continue():
            # An earlier start's network goes first, or a crash could leave it beside a record that it does not fit.
            (folder / NETWORK_FILE).unlink(missing_ok=True)
        begin_run(folder, record)
        if not self._network.is_block:
            OwnFiles(folder, "weights").write(folder / NETWORK_FILE, self.net.SerializeToString())

        checkpoint = checkpoints.newest()
        # The steps after the checkpoint were lost in a crash. They will be taken again, and so will their snapshots.
        RunFiles(folder).forget_snapshots_after(checkpoint.progress.step if checkpoint else 0)
        return checkpoint

    def _run_loop(self, plan: Plan, backend: Backend, policy: PolicyOrder, val_samples: Samples) -> None:
        config = self.config
        distributed = self.machine.distributed
        stream = BatchStream(
            self._train_data,
            self._train_parts,
            BatchMaker(self.layout, policy, lists_legal_moves=self.layout.variant != XIANGQI),
            batch_size=config.batch_size,
            seed=config.seed,
            buffer_positions=config.shuffle_buffer,
            subsample=config.subsample,
            mirror=config.mirror,
        )
        val_maker = BatchMaker(self.layout, policy)
        groups = PositionGroups(self._train_data.variant, config.phase_definition)

        def measure_validation() -> Metrics:
            batches = val_maker.in_order(val_samples, distributed.batch_size_per_process(config.batch_size))
            return measure(backend.predict, batches, groups, self._own_metrics)

        trainer = NetworkTrainer(
            config=config,
            plan=plan,
            backend=backend,
            maker=stream.maker,
            checkpoints=Checkpoints(config.export_dir),
            progress=self.progress,
        )
        logger = TrainingLogger(config, plan, self.progress, writes_files=distributed.is_main, listener=self.listener)
        with contextlib.closing(logger):
            loop = TrainingLoop(
                trainer=trainer,
                stream=stream,
                measure_validation=measure_validation,
                snapshots=self._snapshots,
                logger=logger,
                distributed=distributed,
                start_competes=self._network.is_given_model and not self._is_update,  # Games judge a contender.
                min_steps_between_validations=self._min_steps_between_validations(val_samples.size),
            )
            loop.run()
        if self.start_is_best:
            log.warning("Nothing beat the network that the run started from, so the model has that one's weights.")

    @property
    def start_is_best(self) -> bool:
        return self.progress.best is not None and self.progress.best.step == 0

    def _min_steps_between_validations(self, val_positions: int) -> float:
        config = self.config
        # Early stopping counts validations, so more of them would make it stop sooner.
        if "batch_steps" in config.model_fields_set or config.early_stopping or self._is_update:
            return math.inf
        return max(_SAMPLES_PER_VALIDATED_POSITION * val_positions / config.batch_size, _MIN_STEPS_TO_VALIDATE)

    def _model_of(self, checkpoint: Checkpoint) -> onnx.ModelProto:
        """Return the model with a checkpoint's weights. A user's block must hold those weights at this moment."""
        return trained_model(self._network.to_onnx(), checkpoint, self.config.batch_size)

    def _export(self, backend: Backend, probe_inputs: Array) -> None:
        """Snapshot the last and the best weights, and write the best as the model once it passes a check."""
        folder = self.config.export_dir
        best = read_checkpoint(Checkpoints(folder).best)
        if self.progress.step != best.progress.step:
            self._snapshots.write(Checkpoint(arrays=backend.state(), progress=self.progress))
        backend.load_state(best.arrays)
        if not self.start_is_best:
            self._snapshots.write(best)
        if self.config.export_weights:
            RunFiles(folder).claim_models()  # Someone may have put a file there while the run was training.
            write_checked(self._model_of(best), folder / MODEL_FILE, probe_inputs, backend.predict(probe_inputs))

    def _result(self) -> TrainingOutcome:
        last = self.progress.last
        best = self.progress.best
        assert last is not None and best is not None  # The loop raises if no validation succeeded.
        final = FinalResult(
            k_steps=last.k_steps,
            value_loss=last.metrics["value_loss"],
            policy_loss=last.metrics["policy_loss"],
            value_acc_sign=last.metrics["value_acc_sign"],
            policy_acc=last.metrics["policy_acc"],
        )
        return TrainingOutcome(final=final, best=BestResult(k_steps=best.k_steps, metrics=best.metrics))


def _open_train_data(source: object) -> TrainingData:
    if isinstance(source, str | os.PathLike):
        return Dataset(source)
    if isinstance(source, TrainingData):
        return source
    raise InputError("With batches as val_data, name the training dataset's folder as train_data.")


def _own_metrics(objects: TrainObjects) -> dict[str, OwnMetric]:
    """Return the user's metrics. Raises InputError for a name that is not built in and comes with no function."""
    own_metrics = {}
    for name in objects.metrics or ():
        if name in METRICS:
            continue
        function = objects.metrics[name] if isinstance(objects.metrics, Mapping) else None
        if not callable(function):
            raise unknown_name("metric", name, METRICS)
        if "/" in name or name in NestedMetrics.__annotations__:
            raise InputError(f"A metric of your own cannot be called {name!r}.")
        own_metrics[name] = function
    return own_metrics
