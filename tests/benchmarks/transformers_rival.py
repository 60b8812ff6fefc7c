"""transformers' bare forward pass over a list of photos; prints its seconds.

    python -m tests.benchmarks.transformers_rival LIST_OF_PATHS DTYPE SECONDS

Loading the model, decoding the photos and a first batch are not timed.
After SECONDS, the rest is extrapolated.
"""

import sys
import time
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from transformers import SiglipVisionModel, logging

BATCH = 16


def pixels(paths):
    pictures = [
        Image.open(path).convert("RGB").resize((224, 224), Image.Resampling.BILINEAR) for path in paths
    ]
    return torch.from_numpy(np.stack(pictures)).permute(0, 3, 1, 2) / 127.5 - 1


@torch.inference_mode()
def seconds(paths, dtype, limit):
    model = SiglipVisionModel.from_pretrained("google/siglip2-base-patch16-224", dtype=dtype).eval()
    model(pixel_values=pixels(paths[:BATCH]).to(dtype))
    total = 0.0
    for start in range(0, len(paths), BATCH):
        batch = pixels(paths[start : start + BATCH]).to(dtype)
        began = time.perf_counter()
        model(pixel_values=batch)
        total += time.perf_counter() - began
        if total > limit:
            break
    return total * len(paths) / (start + len(batch))


if __name__ == "__main__":
    logging.set_verbosity_error()  # or it lists every tensor of the text tower
    print(
        seconds(Path(sys.argv[1]).read_text().splitlines(), getattr(torch, sys.argv[2]), float(sys.argv[3]))
    )
