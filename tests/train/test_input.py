import os
from pathlib import Path

import numpy as np
import pytest
import tensorflow.compat.v1 as tf
from PIL import Image

from tests.commands import TINY_NET, settings
from tests.in_process import compiled, stepping
from train.contract import training
from train.contract.artifact import Artifact
from train.host.commands import BrokenFileError
from train.session.feeder import batched, epoch_batches


@pytest.fixture
def unaugmented(tmp_path):
    """Three towers, and a batch that divides neither the data nor among them."""
    options = settings(PIPELINE__train__transform="[]", DATASET__batch_size=10)
    return compiled(tmp_path / "graph.meta", "-c", TINY_NET, "--towers", 3, *options)


def seen(stepper, batches):
    stream = stepper.feeder.stream(batches)
    return np.concatenate(
        [stepper.program.run(training.TRAIN, "augmented")[0][: len(batch)] for batch in stream]
    )


def test_each_epoch_visits_every_example_once_in_a_new_order():
    random = np.random.default_rng(0)
    for count, size, seed in random.integers(20, 200, (50, 3)).tolist():
        first, second = (sum(epoch_batches(list(range(count)), size, seed, epoch), []) for epoch in (0, 1))  # noqa: RUF017
        assert sorted(first) == sorted(second) == list(range(count))
        assert first != second


def test_every_picture_arrives_once_and_in_order_from_many_readers(unaugmented):
    root = Path(unaugmented.manifest.dataset.root)
    with stepping(unaugmented, overrides=["reader_threads=7", "cache_megabytes=1"]) as stepper:
        expected = [np.asarray(Image.open(root / each.path)) for each in stepper.examples]
        for _ in ("decoded", "partly from the cache"):
            np.testing.assert_array_equal(seen(stepper, batched(stepper.examples, 10)), expected)
        table = stepper.program.session.graph.get_operation_by_name("input/decode/MutableHashTableV2")
        assert 0 < cached_pictures(stepper, table) <= 2**20 // expected[0].nbytes + 1


def cached_pictures(stepper, table):
    with table.graph.as_default():
        return stepper.program.session.run(tf.raw_ops.LookupTableSizeV2(table_handle=table.outputs[0]))


def test_padding_counts_for_nothing(unaugmented):
    with stepping(unaugmented) as stepper:
        stepper.batches = [stepper.examples[:3]]
        # The head starts at zero, so each real image adds the log of the number of classes.
        assert stepper.train(1) == pytest.approx([3 * np.log(6)])


def test_a_file_that_is_replaced_during_the_run_stops_it_though_it_is_cached(unaugmented):
    with stepping(unaugmented) as stepper:
        example = stepper.examples[0]
        file = Path(unaugmented.manifest.dataset.root, example.path)
        seen(stepper, [[example]])
        status = file.stat()
        Image.new("RGB", (64, 64), (1, 2, 3)).save(file)
        os.truncate(file, status.st_size)
        os.utime(file, ns=(status.st_atime_ns, status.st_mtime_ns))
        with pytest.raises(BrokenFileError, match=f"{example.path} differs"):
            seen(stepper, [[example]])


@pytest.mark.parametrize("damage", [Path.unlink, lambda file: os.truncate(file, 60)])
def test_a_file_that_breaks_is_named_after_the_batches_before_it(unaugmented, damage):
    with stepping(unaugmented) as stepper:
        victim = stepper.batches[2][7].path
        damage(Path(unaugmented.manifest.dataset.root, victim))
        with pytest.raises(BrokenFileError, match=victim):
            stepper.train(5)
        assert stepper.program.step == 2


def test_augmentation_does_not_depend_on_the_readers(tiny_graph):
    runs = []
    for threads in (1, 8):
        with stepping(Artifact(tiny_graph), overrides=[f"reader_threads={threads}"]) as stepper:
            runs.append(seen(stepper, stepper.batches))
    np.testing.assert_array_equal(*runs)
