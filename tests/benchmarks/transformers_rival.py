"""transformers' bare bfloat16 forward pass over a list of photos; prints its seconds.

    python -m tests.benchmarks.transformers_rival LIST_OF_PATHS

Loading the model, decoding the photos and a first batch are not timed.
"""

import sys
import time
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from transformers import SiglipVisionModel

BATCH = 16


def pixels(paths):
    pictures = [
        Image.open(path).convert("RGB").resize((224, 224), Image.Resampling.BILINEAR) for path in paths
    ]
    return (torch.from_numpy(np.stack(pictures)).permute(0, 3, 1, 2) / 127.5 - 1).bfloat16()


@torch.inference_mode()
def seconds(paths):
    model = SiglipVisionModel.from_pretrained("google/siglip2-base-patch16-224", dtype=torch.bfloat16).eval()
    model(pixel_values=pixels(paths[:BATCH]))
    total = 0.0
    for start in range(0, len(paths), BATCH):
        batch = pixels(paths[start : start + BATCH])
        began = time.perf_counter()
        model(pixel_values=batch)
        total += time.perf_counter() - began
    return total


if __name__ == "__main__":
    print(seconds(Path(sys.argv[1]).read_text().splitlines()))
