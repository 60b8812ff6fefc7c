"""A training graph in a session, addressed by the names in its signatures."""

from pathlib import Path
from typing import Any

from train.contract import training
from train.contract.artifact import Artifact
from train.host import cpu
from train.host.checkpoint_paths import restorable
from train.host.commands import UserError
from train.host.sessions import quick_to_compile
from train.session.hardware import Hardware, specialize


class Program:
    def __init__(self, artifact: Artifact, hardware: Hardware, server: Any = None, task: str = "") -> None:
        """With a `tf.distribute.Server`, the graph runs there, on the devices of `task`."""
        import tensorflow.compat.v1 as tf

        self.hardware = hardware
        self.meta_graph = specialize(artifact.training_graph, hardware, task)
        with tf.Graph().as_default() as graph:
            tf.import_graph_def(self.meta_graph.graph_def, name="")
        options = session_options(task)
        # Grappler's fused ops lose the marks that keep a tower in one cluster, and XLA fuses anyway.
        options.graph_options.rewrite_options.disable_meta_optimizer = hardware.xla
        if server and hardware.bfloat16:
            # A server checks fused bfloat16 ops before oneDNN has made them its own, and refuses them.
            options.graph_options.rewrite_options.remapping = options.graph_options.rewrite_options.OFF
        options.device_count["CPU"] = max(1, sum("cpu" in device for device in hardware.devices))
        self.session = tf.Session(server.target if server else "", graph, options)

    def run(self, signature: str, *outputs: str, **inputs: Any) -> list[Any]:
        names = self.meta_graph.signature_def[signature]
        feeds = {names.inputs[key].name: value for key, value in inputs.items()}
        return self.session.run([names.outputs[key].name for key in outputs], feeds)

    def outputs(self, signature: str) -> list[str]:
        return sorted(self.meta_graph.signature_def[signature].outputs)

    @property
    def step(self) -> int:
        return int(self.run(training.STATE, "global_step")[0])

    def save(self, checkpoint: Path) -> None:
        saver = self.meta_graph.saver_def
        self.session.run(saver.save_tensor_name, {saver.filename_tensor_name: str(checkpoint)})

    def restore(self, checkpoint: Path) -> None:
        """Every variable: the weights, the optimizer's state and the step."""
        saver = self.meta_graph.saver_def
        self._load(checkpoint, saver.restore_op_name, saver.filename_tensor_name)

    def start_from(self, checkpoint: Path) -> None:
        """The weights alone, with a fresh optimizer at step 0."""
        names = self.meta_graph.signature_def[training.STATE]
        self._load(checkpoint, names.outputs["load_weights"].name, names.inputs["checkpoint"].name)
        self.run(training.STATE, "reset_optimizer", "set_step", step=0)

    def close(self) -> None:
        self.session.close()

    def _load(self, checkpoint: Path, operation: str, filename: str) -> None:
        import tensorflow.compat.v1 as tf

        try:
            with restorable(checkpoint) as path:
                self.session.run(operation, {filename: str(path)})
        except tf.errors.OpError as error:
            raise UserError(
                f"{checkpoint} is damaged or belongs to another network: {cause(error)}"
            ) from None


def session_options(task: str = "") -> Any:
    import tensorflow.compat.v1 as tf

    options = quick_to_compile(tf.ConfigProto(allow_soft_placement=True))
    # Many ops are too small to split over the cores, and the readers need threads of their own.
    options.inter_op_parallelism_threads = 2 * cpu.core_count()
    options.gpu_options.allow_growth = True
    if task:
        options.device_filters.append(task)
        options.experimental.collective_group_leader = task.rpartition(":")[0] + ":0"
    return options


def cause(error: Any) -> str:
    """The line of a TensorFlow error that says what went wrong."""
    lines = [line.strip() for line in error.message.splitlines() if line.strip()]
    return next((line for line in reversed(lines) if not line.startswith("[[")), type(error).__name__)
