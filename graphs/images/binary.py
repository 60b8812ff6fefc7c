"""Read bytes and numbers from a string tensor. Whatever lies past its end reads as zero."""

from typing import Literal

from graphs.lazy import Tensor, tf


def read_bytes(contents: Tensor, start: Tensor | int, count: int) -> Tensor:
    """int32 [count]."""
    piece = tf.strings.substr(contents, tf.minimum(start, tf.strings.length(contents)), count)
    return tf.cast(
        tf.raw_ops.DecodePaddedRaw(input_bytes=piece, fixed_length=count, out_type=tf.uint8), tf.int32
    )


def read_numbers(
    contents: Tensor, *fields: tuple[int, int], order: Literal["little", "big"], start: Tensor | int = 0
) -> Tensor:
    """int64 [len(fields)]: the unsigned number at each (offset from `start`, length in bytes)."""
    span = max(offset + length for offset, length in fields)
    weights = [[0] * span for _ in fields]
    for row, (offset, length) in zip(weights, fields, strict=True):
        powers = [256**place for place in range(length)]
        row[offset : offset + length] = powers if order == "little" else powers[::-1]
    return tf.reduce_sum(tf.cast(read_bytes(contents, start, span), tf.int64) * weights, axis=1)


def match_signature(contents: Tensor, signatures: list[bytes]) -> Tensor:
    """The position, from 1, of the signature that starts `contents`, or else 0. A `?` matches any byte."""
    span = max(map(len, signatures))
    table = [list(signature.ljust(span, b"?")) for signature in [b"", *signatures]]
    wildcards = [[byte == ord("?") for byte in row] for row in table]
    matches = tf.reduce_all(tf.equal(read_bytes(contents, 0, span), table) | wildcards, axis=1)
    return tf.reduce_max(tf.cast(matches, tf.int32) * list(range(len(table))))
