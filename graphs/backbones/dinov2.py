"""DINOv2 (Oquab et al., 2023), which learnt from pictures alone."""

from dataclasses import dataclass
from typing import ClassVar

from graphs.backbones.transformer import Transformer, reshaped, tuning_recipes
from graphs.lazy import tf
from graphs.network import Layer
from graphs.registry import BACKBONES
from graphs.trunk import with_vector
from graphs.weight_sets import IMAGENET, Rename, WeightSet, layer_renames, norm_renames

_BLOCK = r"encoder\.layer\.(\d+)"

META = WeightSet(
    network="DINOv2 without registers",
    source="hf://facebook/dinov2-small/model.safetensors"
    "#sha256=ae1e99fcefd534ed978cdeb8326f08030c96e28b7a81ffcbc98a857c84d14be1",
    licence="Apache-2.0",
    marker=r"(embeddings|encoder\.layer)\..+",
    renames=[
        *layer_renames("embeddings.patch_embeddings.projection", "patches"),
        Rename("embeddings.position_embeddings", "positions/embedding", lambda table: table[0, 1:]),
        Rename("embeddings.position_embeddings", "class_token/position", lambda table: table[:, :1]),
        Rename("embeddings.cls_token", "class_token/embedding"),
        Rename("embeddings.mask_token", None),
        *norm_renames(rf"{_BLOCK}\.norm(\d)", r"block\1_norm\2"),
        *layer_renames(rf"{_BLOCK}\.attention\.attention\.(query|key|value)", r"block\1_\2"),
        *layer_renames(rf"{_BLOCK}\.attention\.output\.dense", r"block\1_out"),
        *layer_renames(rf"{_BLOCK}\.mlp\.fc(\d)", r"block\1_fc\2"),
        Rename(rf"{_BLOCK}\.layer_scale(\d)\.lambda1", r"block\1_sum\2/scale"),
        *norm_renames("layernorm", "norm"),
    ],
    scaling=IMAGENET,
    spare="",
    trunk="frozen",
    recipes=tuning_recipes("block8"),
)


@BACKBONES.register
@dataclass(frozen=True)
class DINOv2:
    """DINOv2's ViT-S/14, pooled by its class token."""

    tower: ClassVar = Transformer(width=384, depth=12, heads=6, exact_gelu=True, layer_scale=True)
    weight_sets: ClassVar = (META,)
    default_weights: ClassVar = META.source

    def __call__(self, images: Layer) -> Layer:
        tower, net, first, rest = self.tower, images.net, slice(1), slice(1, None)
        patches = tower.patches(images, 14, "patches")
        tokens = _with_class_token(tower.positioned(patches, 37, "positions"), "class_token")
        tokens, last = tower.blocks(tokens, "block", tower.depth - 1), f"block{tower.depth - 1}"
        # The class token last looks at the patches here, so the final map cannot explain it.
        normed = tower.norm(tokens, f"{last}_norm1")
        evidence = reshaped(normed, patches.shape, "evidence", rest)
        with tf.name_scope("rejoined"):
            flat = tf.reshape(evidence.output, [-1, tokens.shape[0] - 1, tower.width])
            normed = net.add("rejoined", "concat", tf.concat([normed.output[:, first], flat], 1))
        tokens = tower.norm(tower.block(tokens, normed, last), "norm")
        last_map = reshaped(tokens, patches.shape, "map", rest)
        return with_vector(last_map, reshaped(tokens, [tower.width], "vector", first), evidence)


def _with_class_token(tokens: Layer, name: str) -> Layer:
    shape = [1, 1, tokens.shape[-1]]
    token, position = (
        tokens.net.parameter(f"{name}/{part}", shape, "embedding") for part in ("embedding", "position")
    )
    with tf.name_scope(name):
        each = tf.zeros_like(tokens.output[:, :1]) + (token + position)
        return tokens.net.add(name, "concat", tf.concat([each, tokens.output], 1))
