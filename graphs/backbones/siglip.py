"""SigLIP 2 (Tschannen et al., 2025): an image tower and a text tower whose vectors share one space."""

from dataclasses import dataclass
from typing import ClassVar

from graphs.backbones.transformer import Transformer, dense, reshaped, tuning_recipes
from graphs.network import Layer
from graphs.registry import BACKBONES
from graphs.trunk import with_vector
from graphs.weight_sets import Array, Rename, Scaling, TextTower, WeightSet, layer_renames, norm_renames

BASE = Transformer(width=768, depth=12, heads=12)

_REPOSITORY = "hf://google/siglip2-base-patch16-224"
_PROJECTIONS = {"q": "query", "k": "key", "v": "value", "out": "out"}


def read_text(tokens: Layer, tower: Transformer = BASE) -> Layer:
    """Unmasked, so the last position has seen the whole text, and the padding too."""
    positions = tokens.net.parameter("text_positions/embedding", tokens.shape, "embedding")
    layer = tokens.net.add("text_positions", "positions", tokens.output + positions)
    last = reshaped(tower.blocks(layer, "text_block"), [tower.width], "text_last", slice(-1, None))
    return dense(tower.norm(last, "text_norm"), tower.width, "text_head")


def _block_renames(tower: str, prefix: str) -> list[Rename]:
    block, ours = rf"{tower}\.encoder\.layers\.(\d+)", rf"{prefix}\1"
    rules = norm_renames(rf"{block}\.layer_norm(\d)", rf"{ours}_norm\2")
    rules += layer_renames(rf"{block}\.mlp\.fc(\d)", rf"{ours}_fc\2")
    for theirs, part in _PROJECTIONS.items():
        rules += layer_renames(rf"{block}\.self_attn\.{theirs}_proj", f"{ours}_{part}")
    return rules


def _third(index: int, part: str) -> list[Rename]:
    """The pooling head stores its three projections as one."""

    def cut(joined: Array) -> Array:
        return joined.reshape(3, -1, *joined.shape[1:])[index].T

    stored = r"vision_model\.head\.attention\.in_proj_"
    return [
        Rename(f"{stored}weight", f"pool_{part}/weights", cut),
        Rename(f"{stored}bias", f"pool_{part}/biases", cut),
    ]


GOOGLE = WeightSet(
    network="SigLIP 2 at a fixed resolution",
    source=f"{_REPOSITORY}/model.safetensors"
    "#sha256=612923381c76ec5a9bed335d1c48827e3f2e506ac31b044b63b2031fadee6a0b",
    licence="Apache-2.0",
    marker=r"(vision|text)_model\..+",
    renames=[
        *layer_renames("vision_model.embeddings.patch_embedding", "patches"),
        Rename("vision_model.embeddings.position_embedding.weight", "positions/embedding"),
        *_block_renames("vision_model", "block"),
        *norm_renames("vision_model.post_layernorm", "norm"),
        Rename("vision_model.head.probe", "pool_probe/embedding"),
        *(rule for index, part in enumerate(("query", "key", "value")) for rule in _third(index, part)),
        *layer_renames("vision_model.head.attention.out_proj", "pool_out"),
        *norm_renames("vision_model.head.layernorm", "pool_norm2"),
        *layer_renames(r"vision_model.head.mlp.fc(\d)", r"pool_fc\1"),
        Rename("text_model.embeddings.position_embedding.weight", "text_positions/embedding"),
        *_block_renames("text_model", "text_block"),
        *norm_renames("text_model.final_layer_norm", "text_norm"),
        *layer_renames("text_model.head", "text_head"),
        Rename("logit_scale|logit_bias|text_model.embeddings.token_embedding.weight", None),
    ],
    scaling=Scaling("RGB", (127.5, 127.5, 127.5), (127.5, 127.5, 127.5)),
    spare="text_.+",
    text=TextTower(
        tokenizer=f"{_REPOSITORY}/tokenizer.json"
        "#sha256=cb9140fae3ac5122c972d37adf83e1248471a38147ad76f8215c8872c6fd8322",
        prefix="text_",
        length=64,
        token_table="text_model.embeddings.token_embedding.weight",
        read=read_text,
    ),
    trunk="frozen",
    recipes=tuning_recipes("block8"),
)


@BACKBONES.register
@dataclass(frozen=True)
class SigLIP2:
    """SigLIP 2's ViT-B/16, pooled by attention."""

    tower: ClassVar = BASE
    weight_sets: ClassVar = (GOOGLE,)
    default_weights: ClassVar = GOOGLE.source

    def __call__(self, images: Layer) -> Layer:
        tower, net = self.tower, images.net
        patches = tower.patches(images, 16, "patches")
        tokens = tower.norm(tower.blocks(tower.positioned(patches, 14, "positions"), "block"), "norm")
        last_map = reshaped(tokens, patches.shape, "map")
        probe = net.parameter("pool_probe/embedding", [1, 1, tower.width], "embedding")
        asking = net.add("pool_probe", "embedding", probe)
        found = tower.attention(asking, reshaped(last_map, tokens.shape, "pool_tokens"), "pool")
        pooled = tower.feed_forward(reshaped(found, [tower.width], "pool_found"), "pool")
        return with_vector(last_map, pooled, evidence=last_map)
