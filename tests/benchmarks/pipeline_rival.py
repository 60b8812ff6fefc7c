"""transformers' image-classification pipeline on SigLIP 2's image tower; prints photos a second.

    python -m tests.benchmarks.pipeline_rival DTYPE BATCH_SIZE PHOTO...

Loading the model and a first batch are not timed. The head is random, which costs the same.
"""

import sys
import time

import torch
from transformers import logging, pipeline

if __name__ == "__main__":
    logging.set_verbosity_error()
    dtype, batch_size, paths = getattr(torch, sys.argv[1]), int(sys.argv[2]), sys.argv[3:]
    classify = pipeline("image-classification", "google/siglip2-base-patch16-224", dtype=dtype)
    classify(paths[:batch_size], batch_size=batch_size)
    began = time.perf_counter()
    classify(paths, batch_size=batch_size)
    print(len(paths) / (time.perf_counter() - began))
