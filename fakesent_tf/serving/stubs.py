"""TF-Serving's gRPC messages and stubs, or a message that says how to install them."""

from fakesent_tf.core.errors import FakesentError

# ruff: noqa: F401 (other modules use these names)
try:
    import grpc
    from tensorflow_serving.apis import (
        get_model_metadata_pb2,
        get_model_status_pb2,
        model_service_pb2_grpc,
        predict_pb2,
        prediction_service_pb2_grpc,
    )
except ImportError as error:
    raise FakesentError(
        f"gRPC needs grpcio and tensorflow-serving-api ({error}). "
        "Install the `serving` extra, or run `pip install 'tensorflow-serving-api==2.21.*'`."
    ) from error
