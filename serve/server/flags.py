"""The command line of `serve.run`: TensorFlow Serving's flags, and a few of its own."""

import argparse
from collections.abc import Callable
from pathlib import Path
from typing import Any

from train.host.commands import between

# They tune parts of TensorFlow Serving that have no counterpart here.
WITHOUT_EFFECT = (
    "grpc_max_threads",
    "rest_api_num_threads",
    "num_load_threads",
    "num_unload_threads",
    "flush_filesystem_caches",
    "enable_grpc_healthcheck_service",
    "xla_cpu_compilation_enabled",
    "xla_gpu_compilation_enabled",
    "enable_profiler",
    "remove_unused_fields_from_bundle_metagraph",
    "thread_pool_factory_config_file",
    "skip_initialize_tpu",
    "num_tflite_pools",
    "num_tflite_interpreters_per_pool",
)
# Passed over, these would leave a server that is not the one asked for.
_REFUSED = {
    "use_alts_credentials": "use --ssl_config_file",
    "platform_config_file": "use --tensorflow_session_config_file and --batching_parameters_file",
    "prefer_tflite_model": "this server runs the SavedModel",
}
_MEBIBYTE = 2**20


def boolean(text: str) -> bool:
    if text.lower() not in ("true", "false", "1", "0"):
        raise argparse.ArgumentTypeError(f"{text!r} is neither true nor false")
    return text.lower() in ("true", "1")


def channel_arguments(text: str) -> dict[str, int | str]:
    pairs = dict(pair.split("=", 1) for pair in text.split(",") if pair)
    return {key: int(value) if value.removeprefix("-").isdecimal() else value for key, value in pairs.items()}


_COUNT, _PORT, _BYTES = between(0), between(0, 65535), between(_MEBIBYTE, 2**62)

# Section -> flag, type, default, help.
_FLAGS: dict[str, list[tuple[str, Callable[[str], Any], Any, str]]] = {
    "models": [
        ("model_base_path", Path, None, "the folder that holds the numbered versions"),
        ("model_name", str, None, "the name that requests give (default: the folder's, and `default`)"),
        ("model_config_file", Path, None, "a text ModelServerConfig; overrides the two above"),
        ("model_config_file_poll_wait_seconds", _COUNT, 0, "how often to read it again; 0 is never"),
        ("file_system_poll_wait_seconds", float, 1, "how often to look for versions; 0 is never"),
        ("allow_version_labels_for_unavailable_models", boolean, False, "accept such new labels"),
        ("enable_reload_config_rpc", boolean, False, "let any client replace the list of models"),
        ("saved_model_tags", str, "serve", "the MetaGraph's tags, separated by commas"),
        ("max_num_load_retries", _COUNT, 5, "for a version whose files have not changed"),
        ("load_retry_interval_micros", between(-(2**63), 2**63), 60_000_000, "the wait between those"),
        ("enable_model_warmup", boolean, True, "replay a version's warm-up records before it serves"),
        ("num_request_iterations_for_warmup", int, 1, "how often to replay each record"),
        ("enable_signature_method_name_check", boolean, False, "refuse a signature of another method"),
    ],
    "network": [
        ("host", str, "127.0.0.1", "the address to listen on; 0.0.0.0 is every interface"),
        ("port", _PORT, 8500, "for gRPC; 0 is off"),
        ("rest_api_port", _PORT, 8501, "for REST, readiness and metrics; 0 is off"),
        ("grpc_socket_path", Path, None, "a UNIX socket for gRPC as well"),
        ("grpc_channel_arguments", channel_arguments, None, "KEY=VALUE pairs, separated by commas"),
        ("ssl_config_file", Path, None, "a text SSLConfig; turns on TLS for gRPC and REST"),
        ("rest_api_timeout_in_ms", between(1), 30_000, "the deadline of a REST request"),
        ("rest_api_enable_cors_support", boolean, False, "answer pages from any origin"),
        ("enable_serialization_as_tensor_content", boolean, False, "pack the numbers of gRPC replies"),
        ("monitoring_config_file", Path, None, "a text MonitoringConfig; moves or disables the metrics"),
    ],
    "limits and batching": [
        ("max_request_bytes", between(1), 128 * _MEBIBYTE, "the largest request"),
        ("max_request_values", between(1), 1_500_000, "numbers, strings and lists written one by one"),
        ("max_held_request_bytes", _BYTES, None, "of all requests (default: 2.5 of the largest, or 320 MiB)"),
        ("max_decoding_bytes", _BYTES, 512 * _MEBIBYTE, "the memory for decoding large pictures"),
        ("max_connections", between(1), 480, "for gRPC, and as many for REST"),
        ("transfer_timeout_in_ms", between(1), 30_000, "for a request to arrive, and for a reply to leave"),
        ("max_queued_requests", between(1), 1024, "how many may wait for one version"),
        ("enable_batching", boolean, False, "merge requests for any model, not only for towerline's"),
        ("batching_parameters_file", Path, None, "a text BatchingParameters"),
        ("enable_per_model_batching_parameters", boolean, False, "read VERSION/batching_params.pbtxt"),
    ],
    "runtime": [
        ("enable_acceleration", boolean, True, "use an export's OpenVINO form; false is TensorFlow only"),
        ("tensorflow_intra_op_parallelism", _COUNT, 0, "threads within an op, OpenVINO's too; 0 is all"),
        ("tensorflow_inter_op_parallelism", _COUNT, 0, "ops at a time; 0 is automatic"),
        ("tensorflow_session_parallelism", _COUNT, 0, "both of those"),
        ("per_process_gpu_memory_fraction", float, 0, "0 is automatic"),
        ("tensorflow_session_config_file", Path, None, "a text ConfigProto"),
        ("mixed_precision", str, None, "bfloat16 turns on TensorFlow's rewrite for the CPU"),
    ],
}


class _ShowVersions(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, _flags: object, value: Any, _: object = None) -> None:
        from importlib.metadata import version

        if value not in ("false", "0"):
            print(f"towerline: {version('towerline')}\nTensorFlow Library: {version('tensorflow')}")
            parser.exit()


def add_server_flags(parser: argparse.ArgumentParser) -> None:
    for title, rows in _FLAGS.items():
        section = parser.add_argument_group(title)
        for name, kind, default, text in rows:
            form: dict[str, Any] = {"metavar": "FILE" if name.endswith("_file") else "VALUE"}
            if kind is boolean:
                form = {"metavar": "true|false", "nargs": "?", "const": True}
            described = text if default is None else f"{text} (default: {str(default).lower()})"
            section.add_argument(f"--{name}", type=kind, default=default, help=described, **form)
    parser.add_argument("--version", action=_ShowVersions, nargs="?", help="show the versions, and stop")
    for name in (*WITHOUT_EFFECT, *_REFUSED):
        parser.add_argument(f"--{name}", nargs="?", const="true", help=argparse.SUPPRESS)


def completed(flags: argparse.Namespace, parser: argparse.ArgumentParser) -> argparse.Namespace:
    """`flags` with the defaults that depend on others. Those that do not go together end the command."""
    for name, advice in _REFUSED.items():
        if getattr(flags, name) not in (None, "", "false", "0"):
            parser.error(f"--{name} is not supported; {advice}")
    flags.max_held_request_bytes = flags.max_held_request_bytes or max(
        5 * flags.max_request_bytes // 2, 320 * _MEBIBYTE
    )
    if not (flags.model_base_path or flags.model_config_file):
        parser.error("say what to serve, with --model_base_path=DIR or --model_config_file=FILE")
    if not (flags.port or flags.rest_api_port or flags.grpc_socket_path):
        parser.error("--port and --rest_api_port are both 0, so nothing could reach the server")
    if not flags.enable_batching and (
        flags.batching_parameters_file or flags.enable_per_model_batching_parameters
    ):
        parser.error("batching parameters need --enable_batching")
    if flags.mixed_precision not in (None, "", "bfloat16"):
        parser.error(f"--mixed_precision={flags.mixed_precision}: the only choice is bfloat16")
    return flags
