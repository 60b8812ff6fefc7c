"""A small gRPC server on the official stubs, whose failures a test can script."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import grpc
import numpy as np
import tensorflow.compat.v1 as tf
from tensorflow_serving.apis import prediction_service_pb2_grpc
from tensorflow_serving.apis.get_model_metadata_pb2 import GetModelMetadataResponse, SignatureDefMap
from tensorflow_serving.apis.predict_pb2 import PredictResponse


class Echo(prediction_service_pb2_grpc.PredictionServiceServicer):
    """Names each image's class after its contents. A hook sees each call first, and may abort it."""

    def __init__(self):
        self.requests = []
        self.on_predict = lambda images, context: None
        self.on_metadata = lambda context: None

    def GetModelMetadata(self, request, context):
        self.on_metadata(context)
        text, number = {"dtype": "DT_STRING"}, {"dtype": "DT_FLOAT"}
        signature = {"inputs": {"files": text}, "outputs": {"classes": text, "scores": number}}
        response = GetModelMetadataResponse()
        (field,) = request.metadata_field
        response.metadata[field].Pack(SignatureDefMap(signature_def={"serving_default": signature}))
        return response

    def Predict(self, request, context):
        self.requests.append(request)
        images = list(tf.make_ndarray(request.inputs["files"]))
        self.on_predict(images, context)
        outputs = {"classes": [[image] for image in images], "scores": np.ones((len(images), 1), np.float32)}
        return PredictResponse(outputs={name: tf.make_tensor_proto(rows) for name, rows in outputs.items()})


@contextmanager
def serving(servicer, credentials=None):
    """The address at which `servicer` answers."""
    server = grpc.server(ThreadPoolExecutor(8), options=[("grpc.max_receive_message_length", -1)])
    prediction_service_pb2_grpc.add_PredictionServiceServicer_to_server(servicer, server)
    anywhere = "127.0.0.1:0"
    port = (
        server.add_secure_port(anywhere, credentials) if credentials else server.add_insecure_port(anywhere)
    )
    server.start()
    try:
        yield f"127.0.0.1:{port}"
    finally:
        server.stop(0).wait()
