"""Runs a SavedModel through TensorFlow's C++ loader, which TensorFlow Serving is built on.

Usage: cpp_loader.py FOLDER INPUT_NODE OUTPUT_NODE IMAGE. Prints the float32 output as JSON.
It never imports the Python package, so no op or kernel that only Python registers can help.
"""

import ctypes
import importlib.util
import json
import sys
from ctypes import POINTER, byref, c_char_p, c_float, c_int, c_int64, c_size_t, c_void_p
from pathlib import Path

TF_STRING, TSTRING_BYTES = 7, 24


class Port(ctypes.Structure):
    _fields_ = (("operation", c_void_p), ("index", c_int))


def main(folder, input_node, output_node, image):
    package = Path(importlib.util.find_spec("tensorflow").origin).parent
    ctypes.CDLL(package / "libtensorflow_framework.so.2", ctypes.RTLD_GLOBAL)
    library = ctypes.CDLL(package / "libtensorflow_cc.so.2")

    def call(name, *arguments, returns=c_void_p):
        function = library[f"TF_{name}"]
        function.restype = returns
        result = function(*arguments)
        return c_void_p(result) if returns is c_void_p else result

    def check():
        if call("GetCode", status, returns=c_int):
            sys.exit(call("Message", status, returns=c_char_p).decode())

    def port(node):
        return byref(Port(call("GraphOperationByName", graph, node.encode()), 0))

    status, graph, options = call("NewStatus"), call("NewGraph"), call("NewSessionOptions")
    tags = (c_char_p * 1)(b"serve")
    session = call("LoadSessionFromSavedModel", options, None, folder.encode(), tags, 1, graph, None, status)
    check()

    contents = Path(image).read_bytes()
    batch = call("AllocateTensor", TF_STRING, (c_int64 * 1)(1), 1, c_size_t(TSTRING_BYTES))
    call("StringInit", call("TensorData", batch))
    call("StringCopy", call("TensorData", batch), contents, c_size_t(len(contents)))
    answer = c_void_p()
    feeds, fetches = (port(input_node), byref(batch), 1), (port(output_node), byref(answer), 1)
    call("SessionRun", session, None, *feeds, *fetches, None, 0, None, status)
    check()
    values = call("TensorData", answer, returns=POINTER(c_float))
    print(json.dumps(values[: call("TensorElementCount", answer, returns=c_int64)]))
    assert "tensorflow" not in sys.modules


if __name__ == "__main__":
    main(*sys.argv[1:])
