import asyncio
import os
import random
from contextlib import closing

import numpy as np
import pytest

from serve.runtime.servable import LoadOptions, Servable, Task
from serve.server.config_files import Batching, read_batching, read_metrics_path
from serve.server.errors import ServingError
from serve.server.models.scheduler import Scheduler
from train.host.commands import UserError

UNTIL_FULL = 10**9  # microseconds


@pytest.fixture(scope="module")
def servable(affine):
    with closing(Servable(affine[1], LoadOptions())) as servable:
        yield servable


def task(signature, output, values):
    if isinstance(values[0], bytes):
        return Task(signature, {"text": np.array(values, object)}, (output,))
    return Task(signature, {"x": np.float32(values)}, (output,))


def outcomes(servable, tasks, **batching):
    """Each task's one output as a list, or the name of its status code."""

    async def outcome(scheduler, task):
        try:
            return (await scheduler.run(task))[task.outputs[0]].tolist()
        except ServingError as error:
            return error.code.name

    async def submit_together():
        with closing(Scheduler(servable, Batching(**batching), 1000)) as scheduler:
            return await asyncio.gather(*(outcome(scheduler, task) for task in tasks))

    return asyncio.run(submit_together())


def test_requests_are_merged_split_and_padded(servable):
    one, five = task("rows", "rows", [0]), task("rows", "rows", [0] * 5)
    assert (
        outcomes(servable, [one] * 3, max_execution_batch_size=3, batch_timeout_micros=UNTIL_FULL)
        == [[3]] * 3
    )
    assert outcomes(servable, [five], max_execution_batch_size=3) == [[3, 3, 3, 2, 2]]
    assert outcomes(servable, [five], allowed_batch_sizes=(4, 8)) == [[8] * 5]


def test_a_bad_row_fails_only_its_own_request(servable):
    tasks = [task("parse", "number", [text]) for text in (b"1", b"2", b"bad", b"4")]
    found = outcomes(servable, tasks, max_execution_batch_size=4, batch_timeout_micros=UNTIL_FULL)
    assert found == [[1], [2], "INVALID_ARGUMENT", [4]]


@pytest.mark.parametrize("seed", range(5))
def test_every_request_gets_its_own_rows_back(servable, seed):
    rng = random.Random(seed)
    shapes = [(rng.randint(1, 9), rng.randint(1, 2)) for _ in range(60)]
    values = [np.random.default_rng(index).integers(100, size=shape) for index, shape in enumerate(shapes)]
    tasks = [task("serving_default", "y", array) for array in values]
    found = outcomes(servable, tasks, max_execution_batch_size=rng.randint(1, 16), num_batch_threads=3)
    assert found == [(array / 2 + 1).tolist() for array in values]


def test_what_cannot_be_batched_gets_the_protocols_code(servable):
    scalar = Task("serving_default", {"x": np.array(1, np.float32)}, ("y",))
    tasks = [task("serving_default", "y", [0] * 33), scalar, task("sum", "sum", [[1]])]
    found = outcomes(servable, tasks, max_batch_size=32)
    assert found == ["INVALID_ARGUMENT", "INVALID_ARGUMENT", "FAILED_PRECONDITION"]


def test_the_queue_is_bounded_in_rows(servable):
    tasks = [task("rows", "rows", [0, 0])] * 2
    found = outcomes(servable, tasks, max_batch_size=3, max_enqueued_batches=1, batch_timeout_micros=500_000)
    assert found == [[2, 2], "UNAVAILABLE"]


def test_a_request_given_up_in_the_queue_never_runs(servable, tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")

    async def give_up():
        with closing(Scheduler(servable, Batching(num_batch_threads=1), 10)) as scheduler:
            blocker = asyncio.create_task(scheduler.run(task("wait", "pipe", [bytes(pipe)])))
            await asyncio.sleep(0)
            with pytest.raises(TimeoutError):
                await asyncio.wait_for(scheduler.run(task("add", "total", [[5]])), 0.01)
            with pipe.open("rb+", buffering=0):
                await blocker

    asyncio.run(give_up())
    assert servable.run(task("add", "total", [[1]]))["total"] == 1


def test_configuration_files_are_read_and_checked(tmp_path):
    path = tmp_path / "file.config"
    path.write_text(
        '\ufeffmax_batch_size { value: 8 } allowed_batch_sizes: [4, 8] thread_pool_name { value: "a" }'
    )
    assert read_batching(path) == Batching(8, 8, allowed_batch_sizes=(4, 8))
    for text, complaint in [
        ("max_batch_sise { value: 8 }", "1:1 .*max_batch_sise"),
        ("num_batch_threads { value: 0 }", "at least 1"),
        ("max_batch_size { value: 8 } allowed_batch_sizes: 4", "end at max_batch_size"),
    ]:
        path.write_text(text)
        with pytest.raises(UserError, match=complaint):
            read_batching(path)
    splitting = "enable_large_batch_splitting { value: true } max_execution_batch_size { value: 4 }"
    path.write_text(f"max_batch_size {{ value: 8 }} {splitting} allowed_batch_sizes: [2, 4, 8]")
    assert read_batching(path) == Batching(8, 4, allowed_batch_sizes=(2, 4, 8))
    path.write_text('prometheus_config { enable: true path: "/metrics" }')
    assert read_metrics_path(path) == "/metrics"
