"""Compiles and steps real graphs inside the test's process, which saves starting TensorFlow each time."""

import os
import signal
from contextlib import closing, contextmanager
from pathlib import Path
from unittest import mock

import numpy as np
import tensorflow.compat.v1 as tf

import build.graph
import train.run
from train.contract import training
from train.contract.artifact import Artifact
from train.contract.expectations import EXPECTATIONS_TENSOR
from train.contract.photos import Photos
from train.contract.runs import read_run
from train.session.feeder import Feeder, epoch_batches
from train.session.hardware import Hardware
from train.session.program import Program
from train.session.run_config import run_config

FLOAT32 = Hardware(["/cpu:0"], bfloat16=False, xla=False)


def compiled(path, *arguments):
    build.graph.main([*map(str, arguments), "--out", str(path)])
    return Artifact(path)


def finished(graph, run_dir, *arguments):
    """The run that `train.run` makes of `graph`."""
    handlers = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)}
    words = [graph, "--run-dir", run_dir, "-o", "reuse_memory=false", *arguments]
    try:
        with mock.patch.dict(os.environ):
            train.run.main(list(map(str, words)))
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
    return read_run(run_dir)


class Stepper:
    def __init__(self, artifact, program, feeder):
        self.program, self.feeder = program, feeder
        self.examples = artifact.manifest.dataset.splits["train"]
        self.batches = epoch_batches(self.examples, artifact.manifest.batch_size, artifact.manifest.seed, 0)

    def train(self, steps, output="step", first=0, **inputs):
        """The summed loss of each step."""
        stream = self.feeder.stream(self.batches[first:steps])
        return [self.program.run(training.TRAIN, "totals", output, **inputs)[0][0] for _ in stream]

    def weights(self):
        with self.program.session.graph.as_default():
            reads = {
                name: tf.raw_ops.ReadVariableOp(resource=handle, dtype=tf.float32)
                for name, handle in self._handles().items()
            }
        return self.program.session.run(reads)

    def assign(self, values):
        handles = self._handles()
        with self.program.session.graph.as_default():
            writes = [
                tf.raw_ops.AssignVariableOp(resource=handles[name], value=np.float32(value))
                for name, value in values.items()
            ]
        self.program.session.run(writes)

    def _handles(self):
        ops = self.program.session.graph.get_operations()
        return {op.name: op.outputs[0] for op in ops if op.type == "VarHandleOp" and op.name.count("/") == 1}


@contextmanager
def stepping(artifact, hardware=FLOAT32, overrides=()):
    config = run_config(artifact, overrides)
    with closing(Program(artifact, hardware)) as program:
        program.restore(artifact.initial_checkpoint)
        photos = Photos(artifact, Path(artifact.manifest.dataset.root))
        with closing(Feeder(program, artifact.manifest, photos, config)) as feeder:
            yield Stepper(artifact, program, feeder)


def variables_in(checkpoint):
    reader = tf.train.load_checkpoint(str(checkpoint))
    names = reader.get_variable_to_shape_map().keys() - {EXPECTATIONS_TENSOR}
    return {name: reader.get_tensor(name) for name in names}


def assert_same_change(start, expected, actual, tolerance):
    """Each variable has moved, and by the expected change to within `tolerance` of that change."""
    for name, value in expected.items():
        change = np.linalg.norm(value - start[name])
        assert change > 0, name
        assert np.linalg.norm(actual[name] - value) <= tolerance * change, name


def evaluated(emit):
    """The value of what `emit` builds in a graph of its own."""
    with tf.Graph().as_default(), tf.Session() as session:
        fetches = emit()
        session.run(tf.global_variables_initializer())
        return session.run(fetches)
