"""Compiles and steps real graphs inside the test's process, which saves starting TensorFlow each time."""

import os
import signal
import sys
from contextlib import closing, contextmanager
from pathlib import Path
from unittest import mock

import numpy as np
import tensorflow.compat.v1 as tf

import build.graph
import train.run
from train.contract import training
from train.contract.artifact import Artifact
from train.contract.runs import read_run
from train.feeder import Feeder, epoch_batches
from train.hardware import Hardware
from train.overrides import run_config
from train.program import Program

FLOAT32 = Hardware(["/cpu:0"], bfloat16=False, xla=False)


def compiled(path, *arguments):
    with mock.patch.object(sys, "argv", ["build.graph", *map(str, arguments), "--out", str(path)]):
        build.graph.main()
    return Artifact(path)


def finished(graph, run_dir, *arguments):
    """The run that `train.run` makes of `graph`."""
    handlers = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)}
    words = ["train.run", graph, "--run-dir", run_dir, "-o", "reuse_memory=false", *arguments]
    try:
        with mock.patch.object(sys, "argv", list(map(str, words))), mock.patch.dict(os.environ):
            train.run.main()
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
    return read_run(run_dir)


class Stepper:
    def __init__(self, artifact, program, feeder, config):
        self.program, self.feeder = program, feeder
        self.examples = artifact.manifest.dataset.splits["train"]
        self.batches = epoch_batches(self.examples, config.batch_size, config.seed, 0)

    def train(self, steps, output="step", first=0, **inputs):
        """The summed loss of each step."""
        stream = self.feeder.stream(self.batches[first:steps])
        return [self.program.run(training.TRAIN, "totals", output, **inputs)[0][0] for _ in stream]

    def weights(self):
        reads = [op for op in self.program.session.graph.get_operations() if is_weight(op)]
        with self.program.session.graph.as_default():
            values = {
                op.name: tf.raw_ops.ReadVariableOp(resource=op.outputs[0], dtype=tf.float32) for op in reads
            }
        return self.program.session.run(values)


def is_weight(op):
    return op.type == "VarHandleOp" and op.name.count("/") == 1


@contextmanager
def stepping(artifact, hardware=FLOAT32, overrides=()):
    config = run_config(artifact, overrides)
    with closing(Program(artifact, hardware)) as program:
        program.restore(artifact.initial_checkpoint)
        root = Path(artifact.manifest.dataset.root)
        with closing(Feeder(program, artifact.manifest, root, config)) as feeder:
            yield Stepper(artifact, program, feeder, config)


def variables_in(checkpoint):
    reader = tf.train.load_checkpoint(str(checkpoint))
    return {name: reader.get_tensor(name) for name in reader.get_variable_to_shape_map()}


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
