"""Who gets an answer from a worker's port. Loopback's other addresses play the strangers."""

import socket
import sys

import pytest

from tests.serve.harness import wait_until
from train.cluster import firewall
from train.cluster.firewall import Firewall
from train.host.commands import UserError

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the filter is Linux's")
needs_ipv6 = pytest.mark.skipif(not socket.has_dualstack_ipv6(), reason="needs IPv6")


def answers(port, source):
    target = "::1" if ":" in source else "127.0.0.1"
    try:
        socket.create_connection((target, port), 0.3, (source, 0)).close()
    except TimeoutError:
        return False
    return True


@pytest.fixture
def listener():
    both = {"family": socket.AF_INET6, "dualstack_ipv6": True} if socket.has_dualstack_ipv6() else {}
    with socket.create_server(("", 0), **both) as listener:
        yield listener


def guarded(listener, *hosts):
    port = listener.getsockname()[1]
    Firewall([f"{host}:1" for host in hosts], port).raise_around_server()
    return port


def test_only_listed_addresses_get_an_answer(listener):
    port = guarded(listener, "127.0.0.1", "127.0.0.3")
    assert [answers(port, f"127.0.0.{last}") for last in (1, 2, 3)] == [True, False, True]


@needs_ipv6
@pytest.mark.parametrize(("listed", "other"), [("::1", "127.0.0.1"), ("127.0.0.1", "::1")])
def test_either_family_is_filtered(listener, listed, other):
    port = guarded(listener, f"[{listed}]")
    assert (answers(port, listed), answers(port, other)) == (True, False)


def test_a_name_may_resolve_late_and_then_move(listener, monkeypatch):
    records, look_up = {}, socket.getaddrinfo

    def resolver(host, *arguments, **options):
        if host == "peer" and not records:
            raise socket.gaierror
        return look_up(records.get(host, host), *arguments, **options)

    monkeypatch.setattr(socket, "getaddrinfo", resolver)
    port = guarded(listener, "127.0.0.1", "peer")
    for address in ("127.0.0.5", "127.0.0.6"):
        assert not answers(port, address)
        records["peer"] = address
        wait_until(lambda address=address: answers(port, address))
    assert not answers(port, "127.0.0.5")


def test_a_system_without_the_filter_is_refused_with_the_way_out(monkeypatch):
    monkeypatch.setattr(firewall.sys, "platform", "darwin")
    with pytest.raises(UserError, match="closed_network=true"):
        Firewall(["127.0.0.1:1"], 1)
