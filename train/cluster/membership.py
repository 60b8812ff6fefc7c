"""Reads TF_CONFIG: who the workers are, and which of them this process is."""

import os
from dataclasses import dataclass

import msgspec

from train.host.commands import UserError


class _Task(msgspec.Struct):
    type: str
    index: int


class _TfConfig(msgspec.Struct):
    cluster: dict[str, list[str]]
    task: _Task


@dataclass(frozen=True)
class Membership:
    addresses: list[str]  # the chief's first
    index: int

    @property
    def peers(self) -> list[int]:
        return [index for index in range(len(self.addresses)) if index != self.index]


def read_membership(workers: int) -> Membership:
    """This process's place among the graph's `workers`."""
    text = os.environ.get("TF_CONFIG", "").strip()
    if text in ("", "{}"):
        if workers > 1:
            raise UserError(
                f"the graph is for {workers} workers; set TF_CONFIG on each (docs/distributed.md)"
            )
        return Membership([""], 0)
    try:
        config = msgspec.json.decode(text, type=_TfConfig)
    except msgspec.MsgspecError as error:
        raise UserError(f"TF_CONFIG: {error}") from None
    jobs = ("chief", "master", "worker")
    if others := sorted(config.cluster.keys() - set(jobs)):
        raise UserError(f"TF_CONFIG: only chief and worker tasks take part; remove {', '.join(others)}")
    tasks = {(job, index): each for job in jobs for index, each in enumerate(config.cluster.get(job, []))}
    own = config.task.type, config.task.index
    if own not in tasks:
        raise UserError(f"TF_CONFIG: the cluster has no {own[0]} with index {own[1]}")
    if len(tasks) != workers:
        raise UserError(
            f"TF_CONFIG lists {len(tasks)} workers, but the graph is for {workers}; "
            f"rebuild it with --workers {len(tasks)}"
        )
    for address in tasks.values():
        if not address.rpartition(":")[2].isdecimal() or list(tasks.values()).count(address) > 1:
            raise UserError(f"TF_CONFIG: each worker needs a HOST:PORT of its own, which {address!r} is not")
    return Membership(list(tasks.values()), list(tasks).index(own))
