"""What can be known of the GPU path without a GPU."""

import _ctypes
import functools
import os
import shutil
import sys
from pathlib import Path

import pytest
import tensorflow as tf
from samples import new_network
from tensorflow.python.framework import kernels

from fakesent_tf.core import cuda
from fakesent_tf.core.objective_table import OBJECTIVES
from fakesent_tf.nn import gpus
from fakesent_tf.scoring.marked import MARKED_IDS, MARKS
from fakesent_tf.training import devices
from fakesent_tf.training.steps import Steps


@pytest.fixture
def two_gpus(monkeypatch):
    monkeypatch.setattr(tf.config, "get_visible_devices", lambda kind: ["a GPU"] * 2)
    monkeypatch.setattr("keras.src.backend.tensorflow.rnn._is_gpu_available", lambda: True)


@functools.cache
def gpu_kernels():
    found = {}
    for kernel in kernels.get_all_registered_kernels().kernel:
        if kernel.device_type in ("GPU", "DEFAULT"):
            found.setdefault(kernel.op, []).append(kernel)
    return found


def has_gpu_kernel(node):
    return any(
        all(
            {node.attr[rule.name].type, *node.attr[rule.name].list.type} - {0}
            <= {*rule.allowed_values.list.type}
            for rule in kernel.constraint
        )
        for kernel in gpu_kernels().get(node.op, [])
    )


@pytest.mark.skipif(not tf.test.is_built_with_cuda(), reason="This wheel lists no GPU kernels.")
@pytest.mark.parametrize("objective", OBJECTIVES)
def test_every_op_of_a_training_step_has_a_gpu_kernel(objective, request):
    strategy, teacher_dim = devices.make_strategy(2), 3 if objective == "distill" else None
    few = {"softmax_samples": 5} if "generate" in OBJECTIVES[objective].gives else {}
    with strategy.scope():
        network = new_network(objective=objective, teacher_dim=teacher_dim, **few)
    request.getfixturevalue("two_gpus")
    columns = {"teacher": tf.TensorSpec([None, 3], tf.float16)} if teacher_dim else {}
    columns["targets"] = tf.TensorSpec([None, 2], tf.float16)
    columns |= dict.fromkeys((MARKED_IDS, MARKS), tf.TensorSpec([None, None], tf.int32))
    graph = Steps(strategy, network, columns)._train.get_concrete_function().graph.as_graph_def()
    functions = graph.library.function
    nodes = [*graph.node, *(node for function in functions for node in function.node_def)]
    assert any(node.op == "CudnnRNNBackpropV3" for node in nodes)
    on_the_host = {
        (node.op, *(tf.as_dtype(x.type).name for _, x in sorted(node.attr.items()) if x.type))
        for node in nodes
        if not has_gpu_kernel(node)
    }
    assert on_the_host == {("Const", "string")}  # The message of Keras's check of the mask.


def test_the_kernel_check_can_fail():
    with tf.Graph().as_default():
        assert not has_gpu_kernel(tf.fingerprint([[1]]).op.node_def)


def test_gpus_train_in_float32(two_gpus, monkeypatch):
    monkeypatch.setattr(devices, "cpu_has_bfloat16", lambda: True)
    monkeypatch.delenv("TF_ENABLE_ONEDNN_OPTS")
    assert devices.choose_precision("auto") == "float32"


def test_a_set_of_devices_has_one_strategy():
    assert devices.make_strategy(2) is devices.make_strategy(2) is not devices.make_strategy(1)


@pytest.mark.skipif(sys.platform != "linux", reason="It opens Linux's shared libraries.")
def test_cusolver_is_loaded_by_its_path_and_each_cause_is_told(tmp_path, monkeypatch, capsys):
    def cause():
        gpus._explain.__wrapped__()
        return capsys.readouterr().err

    monkeypatch.setattr(cuda, "has_driver", lambda: True)
    assert "CUDA_VISIBLE_DEVICES='' hides" in cause()
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES")
    library = tmp_path / "nvidia/cusolver/lib/libcusolver.so.11"
    library.parent.mkdir(parents=True)
    (tmp_path / "nvidia/__init__.py").touch()
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, "nvidia", raising=False)
    assert "aren't installed" in cause()
    library.write_text("damaged")
    assert "doesn't load" in cause()
    shutil.copy(_ctypes.__file__, library)  # Any small library will do.
    cuda.prepare()
    assert str(library) in Path("/proc/self/maps").read_text()
    assert os.environ["TF_FORCE_GPU_ALLOW_GROWTH"] == "true" and "nvidia-smi" in cause()
