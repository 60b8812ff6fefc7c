"""Throughput and latency of `serve.run`, beside the same SavedModel in a float32 TensorFlow session.

    python -m tests.benchmarks.serving models/googlenet models/googlenet-int8 --images PHOTOS

The exports must be of one network; the first also gives the baseline. Every request holds one JPEG, and each
client sends its next as soon as it has an answer. The baseline is always reached over gRPC, and each row
compares with the batch size that gave it the highest throughput.
"""

import argparse
import asyncio
import base64
import io
import itertools
import json
import tempfile
import time
from contextlib import ExitStack, asynccontextmanager
from pathlib import Path
from typing import NamedTuple

import aiohttp
import grpc
import numpy as np
from PIL import Image

from tests.serve.harness import predict_request, running_server

LARGE_SIZE, LARGE_COUNT = (4000, 3000), 8
WARM_UP_SECONDS = 0.3


class Figures(NamedTuple):
    per_second: float
    p99_ms: float
    server_cpu_ms: float  # for each request


def parse_arguments():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("exports", nargs="+", type=Path, help="folders of numbered versions")
    parser.add_argument(
        "--images", type=Path, required=True, help="a folder with full-size JPEGs in or below it"
    )
    parser.add_argument("--photos", nargs="+", choices=["full-size", "12MP"], default=["full-size", "12MP"])
    parser.add_argument("--protocols", nargs="+", choices=["gRPC", "REST"], default=["gRPC", "REST"])
    parser.add_argument("--clients", nargs="+", type=int, default=[1, 8, 64])
    parser.add_argument(
        "--batch-sizes", nargs="+", type=int, default=[1, 8, 32], help="the baseline's choices"
    )
    parser.add_argument("--seconds", type=float, default=4, help="for each measurement")
    return parser.parse_args()


def enlarged(jpeg):
    """A 12-megapixel photo, with enough grain to weigh the few megabytes that a phone's does."""
    pixels = np.asarray(Image.open(io.BytesIO(jpeg)).convert("RGB").resize(LARGE_SIZE), np.int16)
    grain = np.random.default_rng(0).integers(-6, 7, (*pixels.shape[:2], 1), np.int16)
    file = io.BytesIO()
    Image.fromarray((pixels + grain).clip(0, 255).astype(np.uint8)).save(file, "JPEG", quality=90)
    return file.getvalue()


@asynccontextmanager
async def sender(server, protocol, photos):
    """A function that sends the next photo. Requests are encoded beforehand, to spare the shared cores."""
    if protocol == "gRPC":
        requests = [predict_request("default", {"image_bytes": [photo]}) for photo in photos]
        bodies = itertools.cycle([request.SerializeToString() for request in requests])
        async with grpc.aio.insecure_channel(server.address) as channel:
            predict = channel.unary_unary("/tensorflow.serving.PredictionService/Predict")
            yield lambda: predict(next(bodies))
        return
    rows = [{"instances": [{"b64": base64.b64encode(photo).decode()}]} for photo in photos]
    bodies = itertools.cycle([json.dumps(row).encode() for row in rows])
    async with aiohttp.ClientSession(
        raise_for_status=True, connector=aiohttp.TCPConnector(limit=0)
    ) as session:

        async def post():
            body = aiohttp.BytesIOPayload(io.BytesIO(next(bodies)))
            async with session.post(f"{server.url}/v1/models/default:predict", data=body) as response:
                await response.read()

        yield post


async def load(send, clients, seconds):
    """The latency of every request, and the seconds from the first request to the last answer."""
    latencies, start = [], time.perf_counter()

    async def client():
        while (sent := time.perf_counter()) < start + seconds:
            await send()
            latencies.append(time.perf_counter() - sent)

    await asyncio.gather(*(client() for _ in range(clients)))
    return latencies, time.perf_counter() - start


async def measure(server, protocol, photos, clients, seconds):
    async with sender(server, protocol, photos) as send:
        await load(send, min(clients, 16), WARM_UP_SECONDS)
        cpu_before = server.metric("process_cpu_seconds_total")
        latencies, elapsed = await load(send, clients, seconds)
    cpu = server.metric("process_cpu_seconds_total") - cpu_before
    return Figures(len(latencies) / elapsed, np.percentile(latencies, 99) * 1e3, cpu / len(latencies) * 1e3)


def start_baseline(stack, export, batch_size):
    parameters = Path(stack.enter_context(tempfile.TemporaryDirectory()), "batching.config")
    values = {"max_batch_size": batch_size, "max_enqueued_batches": 1000, "num_batch_threads": 2}
    parameters.write_text(" ".join(f"{name} {{ value: {value} }}" for name, value in values.items()))
    flags = "--enable_acceleration=false", "--enable_batching", f"--batching_parameters_file={parameters}"
    return stack.enter_context(running_server(f"--model_base_path={export}", *flags))


def print_row(*cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def print_figures(cells, figures, baseline):
    speed = f"{figures.per_second:.1f}", f"{figures.per_second / baseline.per_second:.2f}x"
    print_row(*cells, *speed, f"{figures.p99_ms:.1f}", f"{figures.server_cpu_ms:.1f}")


async def main(arguments):
    paths = sorted(path for path in arguments.images.rglob("*") if path.suffix.lower() in (".jpg", ".jpeg"))
    originals = [path.read_bytes() for path in paths]
    with ExitStack() as stack:
        baselines = {
            size: start_baseline(stack, arguments.exports[0], size) for size in arguments.batch_sizes
        }
        ours = [
            stack.enter_context(running_server(f"--model_base_path={path}")) for path in arguments.exports
        ]
        titles = (
            "Photos",
            "Clients",
            "Server",
            "Protocol",
            "Images/s",
            "Ratio",
            "p99 (ms)",
            "Server CPU (ms/image)",
        )
        print_row(*titles)
        print_row(*["---"] * len(titles))
        for kind in arguments.photos:
            photos = [enlarged(jpeg) for jpeg in originals[:LARGE_COUNT]] if kind == "12MP" else originals
            for clients in arguments.clients:
                work = photos, clients, arguments.seconds
                # A batch larger than the number of clients never fills.
                sizes = [size for size in baselines if size <= max(clients, min(baselines))]
                tried = {size: await measure(baselines[size], "gRPC", *work) for size in sizes}
                size, baseline = max(tried.items(), key=lambda item: item[1].per_second)
                print_figures((kind, clients, f"Baseline, batch {size}", "gRPC"), baseline, baseline)
                for server, protocol in itertools.product(ours, arguments.protocols):
                    runtime = server.http("/v1/models")[1]["models"][0]["versions"][0]["runtime"]
                    figures = await measure(server, protocol, *work)
                    print_figures((kind, clients, runtime, protocol), figures, baseline)


if __name__ == "__main__":
    asyncio.run(main(parse_arguments()))
