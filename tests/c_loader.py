"""Runs an export with TensorFlow's C++ loader, which is TF-Serving's, and prints the vectors.

It registers no op beyond TensorFlow's own.

Usage: python c_loader.py EXPORT INPUT_TENSOR OUTPUT_TENSOR SENTENCE...
"""

import ctypes
import importlib.util
import json
import sys
from ctypes import byref, c_char_p, c_float, c_int, c_int64, c_size_t, c_void_p
from pathlib import Path

STRING, STRING_BYTES = 7, 24


class Output(ctypes.Structure):
    _fields_ = [("operation", c_void_p), ("index", c_int)]


def folder_of(package):
    return Path(importlib.util.find_spec(package).origin).parent


export, input_name, output_name, *sentences = sys.argv[1:]
for name in "libtensorflow_framework.so.2", "libtensorflow_cc.so.2":
    library = ctypes.CDLL(folder_of("tensorflow") / name, ctypes.RTLD_GLOBAL)


def call(name, *arguments, returns=c_void_p):
    function = getattr(library, f"TF_{name}")
    function.restype = returns
    result = function(*arguments)
    return c_void_p(result) if returns is c_void_p else result


def checked(name, *arguments):
    status = call("NewStatus")
    result = call(name, *arguments, status)
    if call("GetCode", status, returns=c_int):
        sys.exit(call("Message", status, returns=c_char_p).decode())
    return result


def endpoint(name):
    operation, index = name.split(":")
    return Output(call("GraphOperationByName", graph, operation.encode()), int(index))


graph, tags = call("NewGraph"), (c_char_p * 1)(b"serve")
options = call("NewSessionOptions")
session = checked("LoadSessionFromSavedModel", options, None, export.encode(), tags, 1, graph, None)

count = len(sentences)
strings = call("AllocateTensor", STRING, byref(c_int64(count)), 1, c_size_t(count * STRING_BYTES))
for number, sentence in enumerate(map(str.encode, sentences)):
    slot = c_void_p(call("TensorData", strings).value + number * STRING_BYTES)
    call("StringInit", slot)
    call("StringCopy", slot, sentence, c_size_t(len(sentence)))

vectors = c_void_p()
feed = byref(endpoint(input_name)), byref(strings), 1
fetch = byref(endpoint(output_name)), byref(vectors), 1
checked("SessionRun", session, None, *feed, *fetch, None, 0, None)
size = call("Dim", vectors, 1, returns=c_int64)
rows = (c_float * size * count).from_address(call("TensorData", vectors).value)
assert not {"keras", "tensorflow", "fakesent_tf"} & set(sys.modules)
print(json.dumps([list(row) for row in rows]))
