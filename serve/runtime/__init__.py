"""A loaded model. It knows nothing of gRPC or HTTP."""
