"""Prometheus metrics, under TensorFlow Serving's names where it has them."""

from prometheus_client import Counter, Gauge, Histogram, disable_created_metrics

_PREFIX = ":tensorflow:serving:"
_MICROSECONDS = [10 * 1.8**power for power in range(33)]
_ROWS = [2**power for power in range(11)]

disable_created_metrics()

# A Counter would get "_total" added to the name that dashboards look for.
requests = Gauge(f"{_PREFIX}request_count", "Requests answered.", ["model_name", "status"])
request_latency = Histogram(
    f"{_PREFIX}request_latency",
    "Microseconds to answer a successful request.",
    ["model_name", "API", "entrypoint"],
    buckets=_MICROSECONDS,
)
runtime_latency = Histogram(
    f"{_PREFIX}runtime_latency",
    "Microseconds that a request spent queued and in the model.",
    ["model_name", "API", "runtime"],
    buckets=_MICROSECONDS,
)
warmup_latency = Histogram(
    f"{_PREFIX}model_warmup_latency",
    "Microseconds of warm-up.",
    ["model_path", "status"],
    buckets=_MICROSECONDS,
)
queuing_latency = Histogram(
    f"{_PREFIX}batching_session:queuing_latency", "Microseconds in the queue.", buckets=_MICROSECONDS
)
batch_size = Histogram(f"{_PREFIX}batching_session:input_batch_size", "Rows of a run.", buckets=_ROWS)
answers = Counter("towerline_answers", "Images that got each class.", ["model_name", "class"])
images = Counter("towerline_images", "Images that were classified.", ["model_name"])
unknown = Counter("towerline_unknown", "Images that were flagged as unknown.", ["model_name"])
available = Gauge("towerline_version_available", "1 for each version that serves.", ["model_name", "version"])
