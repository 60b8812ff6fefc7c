"""Hands part of a graph to OpenVINO, in floating point or in int8."""
