"""The training step: two train ops, at two rates, and one advance of the global step."""

from collections.abc import Mapping
from dataclasses import dataclass

from graphs.lazy import Operation, Tensor, tf
from graphs.optimizers import Optimizer
from graphs.parameters import Parameter, Parameters, Role


@dataclass(frozen=True)
class Group:
    """The variables that share a learning rate."""

    peak_rate: Tensor  # may be fed
    rate: Tensor
    train: Operation


@dataclass(frozen=True)
class Update:
    scope: str
    total_steps: Tensor  # may be fed
    pretrained: Group
    new: Group
    step: Operation


def update(
    optimizer: Optimizer, parameters: Parameters, gradients: Mapping[str, Tensor], step: Tensor, steps: int
) -> Update:
    # Inside the update's scope, the schedule ties every variable's change into one XLA cluster.
    with tf.name_scope("update/schedule/") as schedule_scope:
        total_steps = tf.placeholder_with_default(float(steps), [], "total_steps")
        steps_done = tf.cast(step, tf.float32)
        factor = optimizer.schedule(steps_done, total_steps)
        step_number = steps_done + 1
        kept_share = 1 - optimizer.weight_decay * factor

    def change(parameter: Parameter, rate: Tensor) -> Operation:
        variable = parameter.variable
        with tf.name_scope(f"update/{parameter.path}/"):
            moved = optimizer.rule(parameter.kind)(variable, gradients[parameter.path], rate, step_number)
            if not optimizer.weight_decay or parameter.kind != "kernel":
                return moved
            with tf.control_dependencies([moved]):
                return variable.assign(variable.read_value() * kept_share, read_value=False)

    def group(role: Role, learning_rate: float) -> Group:
        with tf.name_scope(schedule_scope):
            peak_rate = tf.placeholder_with_default(learning_rate, [], f"{role}_peak_rate")
            rate = tf.multiply(peak_rate, factor, f"{role}_rate")
        used = [parameter for parameter in parameters.having(role) if parameter.path in gradients]
        return Group(peak_rate, rate, tf.group([change(each, rate) for each in used], name=f"train_{role}"))

    pretrained = group("pretrained", optimizer.learning_rate)
    new = group("new", optimizer.new_learning_rate)
    global_step = tf.train.get_global_step()
    both_done = tf.control_dependencies([pretrained.train, new.train, step])
    with both_done, tf.device(global_step.device), tf.name_scope("global_step/"):
        advance = global_step.assign_add(1, read_value=False)
    return Update("update/", total_steps, pretrained, new, tf.group(advance, name="train_step"))
