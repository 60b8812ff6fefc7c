"""SigLIP 2's image tower in transformers on a GPU, eager and compiled: bfloat16, random weights and pixels.

python -m tests.benchmarks.gpu_trunk_rival BATCH_SIZE
"""

import statistics
import sys
import time

import torch
from transformers import SiglipVisionConfig, SiglipVisionModel

REPEATS = 10


@torch.inference_mode()
def images_per_second(model, batch_size):
    pixels = torch.randint(256, (batch_size, 224, 224, 3), dtype=torch.uint8, device="cuda")
    seconds = []
    for _ in range(6):
        start = time.perf_counter()
        for _ in range(REPEATS):
            model(pixel_values=pixels.permute(0, 3, 1, 2).bfloat16() / 127.5 - 1)
        torch.cuda.synchronize()
        seconds.append((time.perf_counter() - start) / REPEATS)
    return batch_size / statistics.median(seconds[1:])


if __name__ == "__main__":
    eager = SiglipVisionModel(SiglipVisionConfig()).to("cuda", torch.bfloat16).eval()
    for name, model in {"eager": eager, "torch.compile": torch.compile(eager)}.items():
        print(f"{name}: {images_per_second(model, int(sys.argv[1])):.0f} images/s", flush=True)
