"""The files that start the official TensorFlow Serving image on a model's folder."""

from pathlib import Path

_TEMPLATES = {
    "models.config": """\
model_config_list {
  config {
    name: "NAME"
    base_path: "/models/NAME"  # where compose.yaml mounts this folder
    model_platform: "tensorflow"
    model_version_policy { latest { num_versions: 1 } }
  }
}
""",
    "batching.config": """\
max_batch_size { value: 256 }
enable_large_batch_splitting { value: true }
max_execution_batch_size { value: 32 }
batch_timeout_micros { value: 0 }
max_enqueued_batches { value: 64 }
num_batch_threads { value: 2 }
""",
    "compose.yaml": """\
services:
  serving:
    image: tensorflow/serving:2.20.0
    command:
      - --model_config_file=/models/NAME/models.config
      # With batching, TensorFlow Serving fails every request that is merged with a bad image.
      # - --enable_batching=true
      # - --batching_parameters_file=/models/NAME/batching.config
    ports:
      - "127.0.0.1:8500:8500"
      - "127.0.0.1:8501:8501"
    volumes:
      - .:/models/NAME:ro
    restart: unless-stopped
""",
}


def write_deployment(base_path: Path) -> None:
    """Files that are there already stay, as the user may have edited them."""
    for file_name, template in _TEMPLATES.items():
        if not (base_path / file_name).exists():
            (base_path / file_name).write_text(template.replace("NAME", base_path.name))
