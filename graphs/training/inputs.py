"""The input pipeline: a queue of paths, readers that decode them, and `batch_join`."""

from dataclasses import dataclass
from typing import NamedTuple

from graphs.images import decode_picture
from graphs.lazy import Operation, Tensor, tf

_LARGEST_CHUNK = 8
_STOCK_READERS = 4  # for tf.train.start_queue_runners; the runner chooses its own number


class Examples(NamedTuple):
    """The columns of the path queue."""

    path: Tensor
    label: Tensor  # -1 marks padding
    mask: Tensor  # the image format
    box: Tensor  # zeros mean the whole image
    slot: Tensor  # the place in the global batch
    cache_key: Tensor  # equal keys promise equal pictures; 0 keeps a picture out of the cache


class Pictures(NamedTuple):
    pixels: Tensor  # uint8 [rows, size, size, 3]
    labels: Tensor
    slots: Tensor


@dataclass(frozen=True)
class InputQueue:
    examples: Examples  # placeholders for one batch
    enqueue: Operation
    read: Operation  # decodes a few examples; any number of threads may run it
    close: Operation
    batch: Pictures
    probe: Tensor  # decodes the first of `examples` alone, to find the file that made a reader fail


def input_queue(rows: int, size: int) -> InputQueue:
    """Batches of `rows` pictures. Fed one batch at a time, it keeps their order for any number of readers."""
    examples = Examples(
        path=tf.placeholder(tf.string, [rows], "path"),
        label=tf.placeholder(tf.int32, [rows], "label"),
        mask=tf.placeholder(tf.int32, [rows], "mask"),
        box=tf.placeholder_with_default(tf.zeros([rows, 4]), [rows, 4], "box"),
        slot=tf.placeholder_with_default(tf.range(rows), [rows], "slot"),
        cache_key=tf.placeholder_with_default(tf.zeros([rows], tf.int64), [rows], "cache_key"),
    )
    dtypes, shapes = [column.dtype for column in examples], [column.shape[1:] for column in examples]
    paths = tf.FIFOQueue(rows, dtypes, shapes, name="paths")

    chunk_size = max(count for count in range(1, _LARGEST_CHUNK + 1) if rows % count == 0)
    chunk = Examples(*paths.dequeue_many(chunk_size))
    with tf.name_scope("decode"):
        decoded = [_cached_pictures(chunk, size), chunk.label, chunk.slot]
    joined = tf.train.batch_join([decoded] * _STOCK_READERS, rows, capacity=rows, enqueue_many=True)
    # Readers wait on the path queue, so stopping them must close that one too.
    readers = tf.get_collection_ref(tf.GraphKeys.QUEUE_RUNNERS).pop()
    close = tf.group(paths.close(cancel_pending_enqueues=True), readers.cancel_op, name="close")
    tf.train.add_queue_runner(tf.train.QueueRunner(readers.queue, readers.enqueue_ops, cancel_op=close))
    order = tf.argsort(Pictures(*joined).slots)
    return InputQueue(
        examples,
        enqueue=paths.enqueue_many(list(examples)),
        read=readers.enqueue_ops[0],
        close=close,
        batch=Pictures(*(tf.gather(column, order) for column in joined)),
        probe=_decode(Examples(*(column[0] for column in examples)), size),
    )


def _cached_pictures(chunk: Examples, size: int) -> Tensor:
    cache = tf.raw_ops.MutableHashTableV2(key_dtype=tf.int64, value_dtype=tf.string, shared_name="pictures")

    def picture(example: Examples) -> Tensor:
        def decode_and_keep() -> Tensor:
            pixels = _decode(example, size)
            kept = tf.cond(example.cache_key > 0, lambda: tf.serialize_tensor(pixels), lambda: "")
            insert = tf.raw_ops.LookupTableInsertV2(table_handle=cache, keys=example.cache_key, values=kept)
            with tf.control_dependencies([insert]):
                return tf.identity(pixels)

        found = tf.raw_ops.LookupTableFindV2(table_handle=cache, keys=example.cache_key, default_value="")
        missing = tf.equal(tf.strings.length(tf.reshape(found, [])), 0)
        pixels = tf.cond(missing, decode_and_keep, lambda: tf.parse_tensor(found, tf.uint8))
        return tf.ensure_shape(pixels, [size, size, 3])

    return tf.stack([picture(Examples(*row)) for row in zip(*map(tf.unstack, chunk), strict=True)])


def _decode(example: Examples, size: int) -> Tensor:
    return decode_picture(tf.read_file(example.path), example.mask, size, example.box)


def stage(pictures: Pictures) -> tuple[Operation, Pictures]:
    """Park `pictures` on the current device, so that the copy overlaps the step before."""
    dtypes = [column.dtype for column in pictures]
    name = tf.get_default_graph().unique_name("staged")
    put = tf.raw_ops.Stage(values=list(pictures), shared_name=name)
    columns = tf.raw_ops.Unstage(dtypes=dtypes, shared_name=name)
    for column, source in zip(columns, pictures, strict=True):
        column.set_shape(source.shape)
    return put, Pictures(*columns)
