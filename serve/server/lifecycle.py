"""The server from start to end: load, listen, watch for changes, drain."""

import asyncio
import signal
import ssl
from argparse import Namespace

from serve.server.config_files import read_ssl_config, tls_context
from serve.server.models.catalogue import Catalogue
from serve.server.protocol.grpc_api import GrpcApi
from serve.server.protocol.rest_api import RestApi
from serve.server.service import Service
from train.host.commands import UserError, command_line

DRAIN_SECONDS = 25  # within the 30 that Kubernetes allows by default


async def serve(flags: Namespace, announces: bool) -> None:
    tls = read_ssl_config(flags.ssl_config_file) if flags.ssl_config_file else None
    try:
        rest_tls = tls_context(tls) if tls else None
    except ssl.SSLError as error:
        raise UserError(f"{flags.ssl_config_file} needs a PEM key and its certificate: {error}") from None
    catalogue = Catalogue(flags)
    service = Service(catalogue, flags)
    grpc_api, rest_api = GrpcApi(service, flags), RestApi(service, flags, DRAIN_SECONDS)

    async def load_listen_and_watch() -> None:
        await catalogue.start()
        if flags.rest_api_port:
            await rest_api.start(rest_tls)
        await grpc_api.start(_grpc_addresses(flags), tls)
        if announces:
            _announce(flags, catalogue)
        await asyncio.gather(
            catalogue.watch_folders(), catalogue.watch_config_file(), grpc_api.watch_health()
        )

    running = asyncio.create_task(load_listen_and_watch())
    loop = asyncio.get_running_loop()
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: loop.call_soon_threadsafe(running.cancel))
    await asyncio.wait([running])
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # a second Ctrl-C does not wait
    catalogue.draining = True
    await asyncio.gather(grpc_api.drain(DRAIN_SECONDS), rest_api.drain())
    await catalogue.close()
    if not running.cancelled():
        running.result()


def _address(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def _grpc_addresses(flags: Namespace) -> list[str]:
    addresses = [_address(flags.host, flags.port)] if flags.port else []
    return [*addresses, f"unix:{flags.grpc_socket_path}"] if flags.grpc_socket_path else addresses


def _announce(flags: Namespace, catalogue: Catalogue) -> None:
    places = [f"gRPC on {address}" for address in _grpc_addresses(flags)]
    scheme = "https" if flags.ssl_config_file else "http"
    host = "localhost" if flags.host in ("0.0.0.0", "::") else flags.host
    if flags.rest_api_port:
        places.append(f"REST on {scheme}://{_address(flags.host, flags.rest_api_port)}")
    lines = [f"Ready: serving {', '.join(catalogue.models) or 'no model'}; {', '.join(places)}"]
    if flags.rest_api_port:
        lines.append(f"Try it in a browser: {scheme}://{_address(host, flags.rest_api_port)}/")
    if flags.port and catalogue.models:
        options = ["--server", _address(host, flags.port), "--model", next(iter(catalogue.models))]
        options += ["--tls"] if flags.ssl_config_file else []
        lines.append(f"Next: {command_line('client.predict', 'IMAGE_OR_FOLDER', *options)}")
    print("\n".join(lines), flush=True)
