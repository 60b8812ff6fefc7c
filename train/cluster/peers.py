"""Joins the workers that TF_CONFIG lists, on TensorFlow's own distributed runtime, and watches them."""

import contextlib
import itertools
import json
import os
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from train.cluster.firewall import WAY_OUT, Firewall
from train.cluster.membership import Membership
from train.contract.settings import RunSettings
from train.folder.identity import describe_difference
from train.host.commands import UserError
from train.session.program import session_options

_POLL_SECONDS = 0.2
_PING_SECONDS = 2.0
_LINGER_SECONDS = 2.0  # before a worker leaves, so that the others can still read its last note


class Cluster:
    """A worker that is alone starts no server, and opens no port."""

    def __init__(self, membership: Membership, settings: RunSettings) -> None:
        self._membership = membership
        self._settings = settings
        self._ballots = itertools.count()
        self._leaving = threading.Event()
        self.index = membership.index
        self.is_chief = membership.index == 0
        self.task = _task(self.index) if membership.peers else ""
        self.server = _started_server(membership, settings.closed_network) if membership.peers else None

    def join(self, identity: dict[str, str]) -> None:
        """Wait for the others, refuse any whose `identity` differs, and from then on watch them."""
        for peer, theirs in enumerate(self.share("identity", identity)):
            if difference := describe_difference(theirs, identity, "there", "here"):
                time.sleep(_LINGER_SECONDS)
                raise UserError(f"the worker at {self._membership.addresses[peer]} differs: {difference}")
        if self.server:
            threading.Thread(target=self._watch, daemon=True).start()

    def share(self, topic: str, value: Any, patient: bool = False) -> list[Any]:
        """Every worker's `value`, by index. Each is posted in a variable on its worker's server.

        A `patient` worker waits for as long as the others are alive.
        """
        if not self.server:
            return [value]
        self._note(self.index, topic, json.dumps(value))
        deadline = time.monotonic() + self._settings.join_seconds
        notes = {self.index: value}
        while missing := [peer for peer in self._membership.peers if peer not in notes]:
            if time.monotonic() > deadline and not patient:
                waited = f"{self._settings.join_seconds:g} s (join_seconds)"
                hint = f". A worker is heard only from the address that TF_CONFIG lists; {WAY_OUT}"
                hint = "" if self._settings.closed_network else hint
                raise UserError(f"no answer from {self._names(missing)} within {waited}{hint}")
            time.sleep(_POLL_SECONDS)
            for peer in set(missing) - set(self.silent_peers(missing)):
                if (note := self._note(peer, topic)) is not None:
                    notes[peer] = json.loads(note)
        return [notes[index] for index in sorted(notes)]

    def any_votes(self, vote: bool) -> bool:
        """All workers call this together."""
        return any(self.share(f"vote {next(self._ballots)}", vote, patient=True))

    def leave(self) -> None:
        """Call after the last reduction. The others may still be receiving it."""
        self._leaving.set()
        if self.server:
            time.sleep(_LINGER_SECONDS)

    def silent_peers(self, among: list[int] | None = None) -> list[int]:
        peers = among or self._membership.peers
        with ThreadPoolExecutor(64) as pool:
            answers = pool.map(_answers, (self._membership.addresses[peer] for peer in peers))
        return [peer for peer, answered in zip(peers, answers, strict=True) if not answered]

    def loss_message(self, peers: list[int]) -> str:
        return f"lost {self._names(peers)}; start the job again to resume from the last checkpoint"

    def _watch(self) -> None:
        last_heard = dict.fromkeys(self._membership.peers, time.monotonic())
        while not self._leaving.wait(1):
            silent, now = self.silent_peers(), time.monotonic()
            last_heard |= {peer: now for peer in last_heard if peer not in silent}
            lost = [peer for peer in silent if now - last_heard[peer] > self._settings.peer_seconds]
            if lost and not self._leaving.is_set():
                print(f"error: {self.loss_message(lost)}", file=sys.stderr, flush=True)
                # The main thread is inside a reduction that will never end.
                os._exit(1)

    def _note(self, worker: int, topic: str, text: str | None = None) -> bytes | None:
        """Post `text` on `worker`, or else read what it has posted."""
        import tensorflow.compat.v1 as tf

        options = session_options(_task(worker))
        options.operation_timeout_in_ms = int(self._settings.peer_seconds * 1000)
        target = f"grpc://{self._membership.addresses[worker]}"
        with tf.Graph().as_default(), tf.device(f"{_task(worker)}/cpu:0"):
            note = tf.raw_ops.VarHandleOp(dtype=tf.string, shape=[], shared_name=f"notes/{topic}")
            if text is not None:
                with tf.Session(self.server.target, config=options) as session:  # type: ignore[union-attr]
                    return session.run(tf.raw_ops.AssignVariableOp(resource=note, value=text))
            with contextlib.suppress(tf.errors.OpError), tf.Session(target, config=options) as session:
                return session.run(tf.raw_ops.ReadVariableOp(resource=note, dtype=tf.string))
        return None

    def _names(self, peers: list[int]) -> str:
        return ", ".join(f"worker {peer} at {self._membership.addresses[peer]}" for peer in peers)


def _started_server(membership: Membership, closed_network: bool) -> Any:
    import tensorflow.compat.v1 as tf

    address = membership.addresses[membership.index]
    firewall = None if closed_network else Firewall(membership.addresses, int(address.rpartition(":")[2]))
    spec, options = (
        tf.train.ClusterSpec({"worker": membership.addresses}),
        session_options(_task(membership.index)),
    )
    try:
        server = tf.distribute.Server(spec, "worker", membership.index, config=options, start=False)
    except tf.errors.OpError:
        raise UserError(f"cannot listen at {address}; is it in use?") from None
    if firewall:
        firewall.raise_around_server()
    server.start()
    return server


def _task(index: int) -> str:
    return f"/job:worker/replica:0/task:{index}"


def _answers(address: str) -> bool:
    import grpc

    with grpc.insecure_channel(
        address, [("grpc.enable_http_proxy", 0), ("grpc.use_local_subchannel_pool", 1)]
    ) as channel:
        try:
            channel.unary_unary("/tensorflow.WorkerService/GetStatus")(b"", timeout=_PING_SECONDS)
        except grpc.RpcError:
            return False
    return True
