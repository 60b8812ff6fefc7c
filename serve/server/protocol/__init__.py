"""Requests and replies, over gRPC and REST."""
