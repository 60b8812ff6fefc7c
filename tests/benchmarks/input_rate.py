"""The input pipeline alone, on 500x375 JPEGs, beside the usual one-thread pipeline."""

import multiprocessing
import time
from concurrent.futures import ProcessPoolExecutor

import tensorflow.compat.v1 as tf
from PIL import Image

from tests.benchmarks.measuring import built, print_table
from tests.commands import TINY_NET, settings
from tests.in_process import stepping
from train.contract.artifact import Artifact
from train.host.allocator import reuse_freed_memory
from train.session.hardware import Hardware, keep_ops_on_one_thread

COPIES, BATCH = 30, 32


def measure(options, folder):
    for number, photo in enumerate(sorted((options.data / "imagenet/images").iterdir())):
        first = folder / f"photos/{number % 2}/{number}.jpg"
        first.parent.mkdir(parents=True, exist_ok=True)
        Image.open(photo).convert("RGB").resize((500, 375)).save(first, quality=90)
        for copy in range(1, COPIES):
            first.with_stem(f"{number}-{copy}").write_bytes(first.read_bytes() + bytes([copy]))
    graph = built(
        folder,
        "input",
        "-c",
        TINY_NET,
        "--data",
        folder / "photos",
        *settings(DATASET__batch_size=BATCH),
    )

    baseline = alone(one_thread_rate, sorted(folder.glob("photos/*/*")))
    rates = {"One thread, one image at a time": baseline}
    for host in ("GPU", "CPU"):
        first, later = alone(our_rates, graph, host)
        rates |= {f"Threads as on a {host} host, first epoch": first, f"The same ({host}), later": later}
    rows = [(name, f"{rate:,.0f}", f"{rate / baseline:.1f}x") for name, rate in rates.items()]
    print_table(["Pipeline", "Images/s", "Ratio"], rows)


def alone(function, *arguments):
    """In a process of its own, since the first session sizes the thread pools of all."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(function, *arguments).result()


def our_rates(graph, host):
    """Of two epochs, with the threads and the allocator that the runner chooses on such a `host`."""
    keep_ops_on_one_thread(Hardware([f"/{host.lower()}:0"], bfloat16=False, xla=False), towers=1)
    if host == "CPU":
        reuse_freed_memory()
    with stepping(Artifact(graph)) as stepper:
        session = stepper.program.session
        (take,) = (op for op in session.graph.get_operations() if op.type == "Unstage")
        return [
            batch_rate(session.run(take) for _ in stepper.feeder.stream(stepper.batches)) for _ in range(2)
        ]


def batch_rate(batches):
    moments = [time.monotonic() for _ in batches]
    return BATCH * (len(moments) - 1) / (moments[-1] - moments[0])


def one_thread_rate(files):
    """Colour jitter in float32 at full size, and then a resize without antialiasing."""
    with tf.Graph().as_default(), tf.Session() as session:
        paths = tf.train.string_input_producer(list(map(str, files)))
        image = tf.image.convert_image_dtype(
            tf.image.decode_jpeg(tf.read_file(paths.dequeue()), 3), tf.float32
        )
        image = tf.image.random_saturation(tf.image.random_brightness(image, 32 / 255), 0.5, 1.5)
        image = tf.image.random_contrast(tf.image.random_hue(image, 0.2), 0.5, 1.5)
        take = tf.train.batch_join([[tf.image.resize(image, [256, 256])[16:240, 16:240]]], BATCH).op
        coordinator = tf.train.Coordinator()
        tf.train.start_queue_runners(session, coordinator)
        rate = batch_rate(session.run(take) for _ in range(len(files) // BATCH))
        coordinator.request_stop()
        coordinator.join()
    return rate
