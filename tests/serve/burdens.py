"""Requests that would cost an unguarded server dearly. Each gives its statuses, by gRPC's names."""

import base64
import gzip
import http.client
import io
import socket
import struct
import time
import zlib
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress
from functools import cache

import grpc
import numpy as np
from PIL import Image

from tests.serve.harness import PATIENCE_SECONDS, predict_request

MIB = 2**20
PREDICT = "/v1/models/default:predict"
OK, TOO_LARGE, BUSY = "OK", "RESOURCE_EXHAUSTED", "UNAVAILABLE"
_NAMES = {200: OK, 400: "INVALID_ARGUMENT", 429: TOO_LARGE, 503: BUSY, 504: "DEADLINE_EXCEEDED"}


def post(server, body, **headers):
    with closing(http.client.HTTPConnection(server.url.removeprefix("http://"))) as connection:
        connection.request("POST", PREDICT, body, {key.replace("_", "-"): v for key, v in headers.items()})
        response = connection.getresponse()
        return _NAMES[response.status], response.read().decode()


def call(server, message, method="/tensorflow.serving.PredictionService/Predict", **options):
    """On a connection of its own, as another client would have."""
    own = [("grpc.use_local_subchannel_pool", 1), ("grpc.enable_http_proxy", 0)]
    with grpc.insecure_channel(server.address, [*own, ("grpc.max_receive_message_length", -1)]) as channel:
        try:
            channel.unary_unary(method)(message, timeout=PATIENCE_SECONDS, **options)
        except grpc.RpcError as error:
            return error.code().name, error.details()
    return OK, ""


def as_message(files, signature=""):
    return predict_request("default", {"image_bytes": files}, signature).SerializeToString()


def as_body(files, signature=b""):
    rows = b",".join(b'{"b64": "%s"}' % base64.b64encode(file) for file in files)
    return b'{"signature_name": "%s", "instances": [%s]}' % (signature, rows)


@cache
def blank_png(side, colour_type=2):
    def chunk(body):
        return struct.pack(">I", len(body) - 4) + body + struct.pack(">I", zlib.crc32(body))

    packer, row = zlib.compressobj(1), bytes(1 + side * {2: 3, 6: 4}[colour_type])
    pixels = b"".join(packer.compress(row) for _ in range(side)) + packer.flush()
    header = struct.pack(">IIBB3x", side, side, 8, colour_type)
    return b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR" + header) + chunk(b"IDAT" + pixels) + chunk(b"IEND")


@cache
def jpeg(width, height, grain=0, **options):
    values = np.random.default_rng(0).integers(
        0, 256, (height // (grain or height), width // (grain or width))
    )
    file = io.BytesIO()
    Image.fromarray(values.astype(np.uint8)).resize((width, height)).save(file, "JPEG", **options)
    return file.getvalue()


def phone_photos(mebibytes):
    photo = jpeg(4000, 3000, grain=3, quality=90)
    return [photo] * (mebibytes * MIB // len(photo))


def at_once(count, send):
    with ThreadPoolExecutor(count) as pool:
        return list(pool.map(lambda _: send(), range(count)))


def _many_uploads(server):
    body, message = as_body(phone_photos(90)), as_message(phone_photos(120))
    senders = iter([lambda: post(server, body), lambda: call(server, message)] * 6)
    return at_once(12, lambda: next(senders)())


def _half_sent(server):
    host, port = server.url.removeprefix("http://").split(":")
    head = f"POST {PREDICT} HTTP/1.1\r\nHost: a\r\nContent-Length: {120 * MIB}\r\n".encode()
    with ExitStack() as stack:
        for number in range(600):
            connection = stack.enter_context(socket.create_connection((host, int(port))))
            with suppress(OSError):
                connection.sendall(head + (b"" if number % 50 else b"\r\n" + bytes(100 * MIB)))
        time.sleep(1)
    return []


def _field(number, contents):
    length = bytes(len(contents) >> shift & 0x7F | 0x80 * (shift < 28) for shift in range(0, 35, 7))
    return bytes([number * 8 + 2]) + length + contents


def _filled_pixels(server, side):
    request = predict_request("default", {"pixels": np.zeros((1, 1, 1, 1), np.uint8)}, "pixels")
    for dimension, size in zip(request.inputs["pixels"].tensor_shape.dim, (1, side, side, 3), strict=True):
        dimension.size = size
    return [call(server, request.SerializeToString())]


_CLASSIFY, _HEALTH = "/tensorflow.serving.PredictionService/Classify", "/grpc.health.v1.Health/Check"
_GZIP = grpc.Compression.Gzip

# By name: how to send it, and the statuses that may come back.
BURDENS = {
    "20 MB of numbers": (lambda s: [post(s, b'{"instances": [%s0]}' % (b"[0]," * 5 * MIB))], {TOO_LARGE}),
    "as many numbers as may be": (
        lambda s: [
            post(s, b'{"signature_name": "pixels", "instances": [[[%s[0,0,0]]]]}' % (b"[0,0,0]," * 60_000))
        ],
        {OK},
    ),
    "100 MB of spaces": (lambda s: [post(s, b" " * 100 * MIB)], {TOO_LARGE}),
    "gzip of numbers": (
        lambda s: [post(s, gzip.compress(b"[0]," * 30 * MIB, 1), Content_Encoding="gzip")],
        {TOO_LARGE},
    ),
    "gzip over gRPC": (lambda s: [call(s, bytes(600 * MIB), compression=_GZIP)], {TOO_LARGE}),
    "a message past the limit": (lambda s: [call(s, bytes(1500 * MIB), _HEALTH)], {TOO_LARGE}),
    "empty examples": (lambda s: [call(s, _field(2, _field(1, b"\n\0" * 40 * MIB)), _CLASSIFY)], {TOO_LARGE}),
    "one value for many pixels": (lambda s: _filled_pixels(s, 3000), {OK}),
    "a vast reply": (lambda s: [post(s, as_body([jpeg(64, 64)] * 256, b"explain"))], {OK, TOO_LARGE}),
    "half-sent requests": (_half_sent, set()),
    "many large uploads": (_many_uploads, {OK, BUSY}),
    "phone photos over gRPC": (lambda s: [call(s, as_message(phone_photos(127)))], {OK}),
    "phone photos over REST": (lambda s: [post(s, as_body(phone_photos(95)))], {OK}),
    "a JPEG of 200 megapixels": (lambda s: [call(s, as_message([jpeg(16320, 12240)]))], {OK}),
    "large PNGs": (lambda s: [call(s, as_message([blank_png(3900), blank_png(9000)] * 4))], {OK}),
    "PNGs too large to decode": (lambda s: [call(s, as_message([blank_png(15000, 6)] * 16))], {TOO_LARGE}),
}


def statuses(name, server):
    return Counter(status for status, _ in BURDENS[name][0](server))
