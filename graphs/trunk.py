"""What a trunk gives: a map of features and a pooled vector.

A backbone that returns a plain `Layer` gives the map, and its vector is the mean of each channel.
"""

from dataclasses import dataclass

from graphs.network import Layer


@dataclass(frozen=True, eq=False)
class Features(Layer):
    """The last map of a trunk that pools in its own way."""

    vector: Layer
    evidence: Layer  # a map that `vector` depends on, for activation maps

    def pooled(self, name: str) -> Layer:
        return self.net.add(name, "pooled", self.vector.output)


def with_vector(last_map: Layer, vector: Layer, evidence: Layer) -> Features:
    return Features(last_map.net, last_map.name, last_map.kind, last_map.output, vector, evidence)


def evidence_layer(features: Layer) -> Layer:
    return features.evidence if isinstance(features, Features) else features
