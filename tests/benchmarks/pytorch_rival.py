"""GoogLeNet and VGG16 in PyTorch, done well: bfloat16, channels last, a fast LRN, images decoded once.

It needs no TensorFlow, so `step` also runs on a GPU host that has only PyTorch.
"""

import argparse
import json
import math
import time
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from torch import nn
from torch.nn import functional as F

from graphs.backbones.googlenet import BLOCKS, POOL_AFTER
from graphs.backbones.vgg import STAGES
from train.host.allocator import reuse_freed_memory


class Network(nn.Module):
    def __init__(self):
        super().__init__()
        self.convs = nn.ModuleDict()

    def conv(self, name, images, window, channels, stride=1):
        if name not in self.convs:
            self.convs[name] = nn.Conv2d(images.shape[1], channels, window, stride, window // 2)
        return F.relu(self.convs[name](images), inplace=True)


class GoogLeNet(Network):
    def __init__(self, classes):
        super().__init__()
        self.head = nn.Linear(1024, classes)
        for channels in (64, 192):
            near = (torch.arange(channels)[:, None] - torch.arange(channels)).abs() <= 2
            self.register_buffer(f"band{channels}", 2e-5 * near[:, :, None, None].float())

    def lrn(self, images):
        root = torch.rsqrt(1 + F.conv2d(images * images, getattr(self, f"band{images.shape[1]}")))
        return images * root * torch.sqrt(root)

    def forward(self, images):
        def halve(features):
            return F.max_pool2d(features, 3, 2, ceil_mode=True)

        x = self.lrn(halve(self.conv("conv1_7x7_s2", images, 7, 64, stride=2)))
        x = halve(self.lrn(self.conv("conv2_3x3", self.conv("conv2_3x3_reduce", x, 1, 64), 3, 192)))
        for block, widths in BLOCKS.items():
            name = f"inception_{block}"
            narrow3 = self.conv(f"{name}_3x3_reduce", x, 1, widths.reduce3)
            narrow5 = self.conv(f"{name}_5x5_reduce", x, 1, widths.reduce5)
            branches = [
                self.conv(f"{name}_1x1", x, 1, widths.direct),
                self.conv(f"{name}_3x3", narrow3, 3, widths.out3),
                self.conv(f"{name}_5x5", narrow5, 5, widths.out5),
                self.conv(f"{name}_pool_proj", F.max_pool2d(x, 3, 1, 1), 1, widths.pooled),
            ]
            x = halve(torch.cat(branches, 1)) if block in POOL_AFTER else torch.cat(branches, 1)
        return self.head(F.layer_norm(x.mean((2, 3)).float(), [1024]))


class VGG16(Network):
    def __init__(self, classes):
        super().__init__()
        self.head = nn.Linear(512, classes)

    def forward(self, x):
        for stage, (convolutions, channels) in enumerate(STAGES, start=1):
            x = F.max_pool2d(x, 2) if stage > 1 else x
            for index in range(1, convolutions + 1):
                x = self.conv(f"conv{stage}_{index}", x, 3, channels)
        return self.head(F.layer_norm(x.mean((2, 3)).float(), [512]))


def created(kind, classes, device):
    network = kind(classes)
    network(torch.zeros(1, 3, 64, 64))
    return network.to(device, memory_format=torch.channels_last)


def learn(network, optimizer, images, labels):
    with torch.autocast(images.device.type, torch.bfloat16):
        loss = F.cross_entropy(network(images), labels, label_smoothing=0.2)
    loss.backward()
    optimizer.step()
    optimizer.zero_grad()


def step_rate(options):
    """Images per second with every layer learning, by momentum, on pictures already in memory."""
    device = "cuda" if torch.cuda.is_available() else "cpu"
    torch.backends.cudnn.benchmark = True
    network = created({"googlenet": GoogLeNet, "vgg16": VGG16}[options.network], 196, device)
    optimizer = torch.optim.SGD(network.parameters(), 1e-4, 0.9, fused=True)
    network = torch.compile(network) if options.compile else network
    pixels = torch.randint(256, (options.batch_size, 224, 224, 3), dtype=torch.uint8, device=device)
    labels = torch.randint(196, (options.batch_size,), device=device)
    repeats, seconds = (10 if device == "cuda" else 1), []
    for _ in range(6):
        start = time.perf_counter()
        for _ in range(repeats):
            learn(network, optimizer, pixels.permute(0, 3, 1, 2).bfloat16() - 128, labels)
        if device == "cuda":
            torch.cuda.synchronize()
        seconds.append((time.perf_counter() - start) / repeats)
    return {"images_per_second": options.batch_size / float(np.median(seconds[1:]))}


def decoded(root, examples):
    pictures = [
        np.asarray(Image.open(root / each.path).convert("RGB").resize((224, 224))) for each in examples
    ]
    bgr = torch.from_numpy(np.stack(pictures)[..., ::-1].copy())
    return bgr.permute(0, 3, 1, 2), torch.tensor([each.label for each in examples])


def centred(pictures):
    mean = torch.tensor([104.0, 117.0, 123.0])[:, None, None]
    return (pictures - mean).contiguous(memory_format=torch.channels_last)


def augmented(pictures, crop, random):
    size, views = round(224 * crop["scale"]), []
    for picture in pictures:
        side = math.sqrt(random.uniform(crop["min_area"], 1))
        stretch = (1 + crop["max_stretch"]) ** random.uniform(-0.5, 0.5)
        height, width = (round(224 * min(1, extent)) for extent in (side * stretch, side / stretch))
        top, left = random.integers(225 - height), random.integers(225 - width)
        view = F.interpolate(picture[None, :, top : top + height, left : left + width], size, mode="bilinear")
        views.append(view.flip(3) if random.random() < 0.5 else view)
    return centred(torch.cat(views))


def fine_tune(options):
    """AdamW on the examples, crops, flips and frozen layers of a compiled graph."""
    from train.contract.artifact import Artifact

    manifest = Artifact(options.graph).manifest
    root, splits = Path(manifest.dataset.root), manifest.dataset.splits
    network = created(GoogLeNet, len(manifest.dataset.classes), "cpu")
    frozen = {layer.name for layer in manifest.layers if layer.role == "frozen"}
    with torch.no_grad(), np.load(options.weights) as weights:
        for name, conv in network.convs.items():
            conv.weight.copy_(torch.from_numpy(weights[f"{name}/weights"]).permute(3, 2, 0, 1))
            conv.bias.copy_(torch.from_numpy(weights[f"{name}/biases"]))
            conv.requires_grad_(name not in frozen)
        network.head.weight.zero_()
    groups = [{"params": network.convs.parameters()}, {"params": network.head.parameters(), "lr": 1e-3}]
    optimizer = torch.optim.AdamW(groups, 3e-4, (0.9, 0.99), fused=True)
    pictures, labels = decoded(root, splits["train"])
    total = options.epochs * math.ceil(len(labels) / 32)
    schedule = torch.optim.lr_scheduler.LambdaLR(
        optimizer, lambda step: min((step + 1) / (0.1 * total), (total - step) / (0.9 * total))
    )
    learner = torch.compile(network) if options.compile else network
    crop, random = (
        manifest.config["PIPELINE"]["train"]["transform"][0]["RandomCrop"],
        np.random.default_rng(0),
    )
    for _ in range(options.epochs):
        # Whole batches only: a second shape would be compiled anew.
        order = np.resize(random.permutation(len(labels)), (total // options.epochs, 32))
        for batch in torch.from_numpy(order):
            learn(learner, optimizer, augmented(pictures[batch], crop, random), labels[batch])
            schedule.step()
    last_step_at = time.time()

    pictures, labels = decoded(root, splits["test"])
    with torch.no_grad(), torch.autocast("cpu", torch.bfloat16):
        predicted = torch.cat([network(centred(batch)).argmax(1) for batch in pictures.split(32)])
    return {"last_step_at": last_step_at, "top1": (predicted == labels).float().mean().item()}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--compile", action="store_true")
    commands = parser.add_subparsers(required=True)
    step = commands.add_parser("step")
    step.add_argument("network", choices=["googlenet", "vgg16"])
    step.add_argument("batch_size", type=int)
    step.set_defaults(measure=step_rate)
    train = commands.add_parser("train")
    train.add_argument("graph", type=Path)
    train.add_argument("weights", type=Path)
    train.add_argument("epochs", type=int)
    train.set_defaults(measure=fine_tune)
    arguments = parser.parse_args()
    reuse_freed_memory()  # the rival gets this too
    print(json.dumps(arguments.measure(arguments)))
