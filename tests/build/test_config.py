import re
from dataclasses import dataclass

import pytest
import yaml

from build.config.resolving import RECIPES, load_config
from graphs.optimizers import Adam, Momentum
from graphs.registry import Registry
from graphs.schedules import Staircase
from graphs.transforms import CenterCrop, ColorJitter
from tests.commands import run
from train.contract.settings import parse_override
from train.host.commands import UserError

DATA = "DATASET.root=photos"


def configured(*overrides, network="googlenet", recipe="default", file=None):
    return load_config(network, recipe, file, list(map(parse_override, overrides)))


@pytest.mark.parametrize("recipe", RECIPES)
@pytest.mark.parametrize("network", ["googlenet", "vgg16"])
def test_a_resolved_configuration_reproduces_itself_over_any_recipe(recipe, network, tmp_path):
    config = configured(network=network, recipe=recipe)
    (tmp_path / "config.yaml").write_text(yaml.safe_dump(config.resolved))
    assert configured(network=None, recipe="classic", file=tmp_path / "config.yaml") == config


@pytest.mark.parametrize(
    ("network", "recipe", "overrides", "backbone", "trunk"),
    [
        (None, None, [DATA], "SigLIP2", "frozen"),
        (None, "fast", [DATA], "SigLIP2", "frozen"),
        (None, "best", [DATA], "SigLIP2", "frozen"),
        (None, None, [], "GoogLeNet", "learning"),
        (None, "classic", [DATA], "GoogLeNet", "learning"),
        (None, None, [DATA, "MODEL.pretrained=w.npz"], "GoogLeNet", "learning"),
        (None, None, [DATA, "MODEL.pretrained=none"], "GoogLeNet", "learning"),
        (None, None, [DATA, "MODEL.backbone=vgg16"], "VGG16", "learning"),
        (None, None, [DATA, "MODEL.trunk=learning", "epochs=1"], "SigLIP2", "learning"),
        ("dinov2", None, [DATA], "DINOv2", "frozen"),
        ("dinov2", None, [DATA, "MODEL.pretrained=none"], "DINOv2", "learning"),
        ("resnet18", None, [DATA], "ResNet18", "learning"),
        ("resnet50", None, [DATA, "MODEL.trunk=frozen"], "ResNet50", "frozen"),
    ],
)
def test_the_default_network_and_trunk(network, recipe, overrides, backbone, trunk, tmp_path):
    config = configured(*overrides, network=network, recipe=recipe)
    assert (type(config.settings.MODEL.backbone).__name__, config.settings.MODEL.trunk) == (backbone, trunk)
    (tmp_path / "config.yaml").write_text(yaml.safe_dump(config.resolved))
    assert configured(network=None, recipe=None, file=tmp_path / "config.yaml") == config


@pytest.mark.parametrize(
    "override",
    [
        "epochs=3",
        "OPTIMIZER.learning_rate=1",
        "MODEL.loss.label_smoothing=0",
        "MODEL.frozen_before=block9",
        "MODEL.head=PooledHead",
        "PIPELINE.train.transform=[RandomFlip]",
        "cache_megabytes=1",
    ],
)
def test_a_setting_that_a_frozen_trunk_would_not_use_is_refused_with_the_way_out(override):
    with pytest.raises(UserError, match=r"(?s)has no effect on a frozen trunk.*MODEL.trunk=learning"):
        configured(DATA, override, network=None)
    assert configured(DATA, override, "MODEL.trunk=learning", network=None).settings.epochs


@pytest.mark.parametrize(
    ("overrides", "recipe", "message"),
    [
        (["FIT.folds=3"], "default", "FIT has no effect on a trunk that learns"),
        (["MODEL.trunk=frozen"], "default", "a frozen trunk needs weights"),
        ([DATA, "MODEL.trunk=frozen"], "classic", "--recipe classic has no effect"),
        ([DATA, "MODEL.trunk=frozen", "FIT.prompt=a photo"], "default", "put {} where"),
        ([DATA, "MODEL.trunk=frozen", "FIT.penalties=[]"], "default", "FIT.penalties cannot be"),
    ],
)
def test_contradictions_about_the_trunk_are_refused(overrides, recipe, message):
    with pytest.raises(UserError, match=re.escape(message)):
        configured(*overrides, recipe=recipe)


@pytest.mark.parametrize(
    ("recipe", "overrides", "epochs"),
    [(None, [], 8), ("fast", [], 2), (None, ["epochs=3"], 3), (None, ["DATASET.lessons=null"], 5)],
)
def test_a_student_trains_for_longer_unless_told_otherwise(recipe, overrides, epochs):
    config = configured(DATA, "DATASET.lessons=lessons.json", *overrides, network="resnet18", recipe=recipe)
    assert config.settings.epochs == epochs


def test_the_classic_recipe():
    config = configured(recipe="classic")
    settings = config.settings
    assert (settings.epochs, config.data.batch_size, settings.PIPELINE.size) == (200, 256, 256)
    assert Momentum(0.001, 0.01, schedule=Staircase(25_000, 0.1)) == settings.OPTIMIZER
    assert ColorJitter(32, 0.5, 0.5, 0.2) in settings.PIPELINE.train.transform
    assert settings.PIPELINE.valid.transform == [CenterCrop(224)]
    assert settings.MODEL.frozen_before is None


def test_overrides_apply_in_order_and_reach_into_lists():
    settings = configured(
        "epochs=3",
        "epochs=7",
        "OPTIMIZER.learning_rate=1e-4",
        "PIPELINE.train.transform.-1.RandomFlip.probability=0.25",
        "MODEL.frozen_before=None",
        "MODEL.backbone.auxiliary_heads=True",
    ).settings
    assert (settings.epochs, settings.OPTIMIZER.learning_rate, settings.MODEL.frozen_before) == (
        7,
        1e-4,
        None,
    )
    assert settings.PIPELINE.train.transform[-1].probability == 0.25
    assert settings.MODEL.backbone.auxiliary_heads


def test_another_component_keeps_the_settings_that_it_shares():
    optimizer = configured("OPTIMIZER.name=Adam", recipe="best").settings.OPTIMIZER
    assert type(optimizer) is Adam
    assert optimizer.weight_decay == 0.0005


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("OPTIMIZER.learning_rat=1", "is not a setting; did you mean OPTIMIZER.learning_rate?"),
        ("DATASET.batchsize=8", "did you mean DATASET.batch_size?"),
        ("OPTIMISER.learning_rate=1", "did you mean OPTIMIZER?"),
        ("OPTIMIZER.name=Mun", "no optimizer is named Mun; did you mean Muon?"),
        ("epochs=0", "epochs cannot be 0"),
        ("epochs=2*3", "epochs cannot be '2*3'"),
        ("epochs=__import__('os').getpid()", "epochs cannot be"),
        ("epochs", "expected KEY=VALUE"),
        ("epochs.x=1", "epochs is a single value"),
        ("log_level=loud", "the choices are DEBUG, INFO"),
        ("model_name=../up", "model_name cannot be '../up': use text of"),
        ("OPTIMIZER.learning_rate=.nan", "cannot be nan"),
        ("PIPELINE=3", "PIPELINE is a section"),
        ("PIPELINE.train.transform.9.x=1", "is a list of 2"),
        ("PIPELINE.train.transform=[RandomFlop]", "did you mean RandomFlip?"),
        ("plugins=[absent]", "plugins: absent: No module named"),
    ],
)
def test_a_bad_setting_is_refused_by_name(override, message):
    with pytest.raises(UserError, match=re.escape(message)):
        configured(override)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_from_notepad(tmp_path, encoding):
    (tmp_path / "my.yaml").write_bytes("epochs: 9\r\nmodel_name: vögel\r\nMODEL:\r\n".encode(encoding))
    settings = configured(file=tmp_path / "my.yaml").settings
    assert (settings.epochs, settings.model_name) == (9, "vögel")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (b"epochs: 1\nepochs: 2\n", "line 2: epochs is set twice"),
        (b"MODEL:\n\thead: x\n", "line 2"),
        (b"- epochs\n", "must hold settings"),
        (b"model_name: v\xf6gel\n", "save it as UTF-8"),
        (b"epochs: !!python/object/apply:os.getpid []\n", "line 1"),
    ],
)
def test_a_bad_file_is_refused_with_its_line(tmp_path, text, message):
    (tmp_path / "my.yaml").write_bytes(text)
    with pytest.raises(UserError, match=message):
        configured(file=tmp_path / "my.yaml")


def test_a_name_is_registered_once():
    @dataclass
    class Twice: ...

    registry = Registry("head")
    registry.register(Twice)
    with pytest.raises(ValueError, match="a head named Twice is already registered"):
        registry.register(Twice)


@pytest.mark.parametrize(
    ("command", "status", "text"),
    [
        ("build.graph --help", 0, "--towers"),
        ("build.graph --list", 0, "auxiliary_heads=False"),
        ("build.graph -o epoch=1", 1, "did you mean epochs?"),
        ("build.graph --data nowhere", 1, "nowhere"),
        ("build.all --model vgg", 1, "did you mean VGG16?"),
        ("build.inspect GRAPH", 0, "new, rate 0.01"),
        ("train.run --help", 0, "--validate"),
        ("train.run GRAPH -o DATASET.batch_size=8", 1, "tiny_net.yaml -o DATASET.batch_size=8"),
        ("train.run GRAPH -o OPTIMIZER.learning_rat=1", 1, "did you mean OPTIMIZER.learning_rate?"),
        ("train.run GRAPH --test", 1, "--test needs --weights"),
        ("train.run GRAPH --weights w -o resume_epoch=1", 1, "cannot be combined"),
        ("train.run absent.meta", 1, "absent.meta: No such file"),
        ("towerline --help", 0, "evaluate"),
        ("towerline fit --help", 0, "--check-images"),
        ("towerline fit . --validate", 1, "--validate has no effect on a frozen trunk"),
        ("towerline fit . --name a/b", 1, "cannot be part of a URL"),
        ("towerline predict . a.jpg", 1, "holds no model"),
        ("towerline evaluate . nowhere", 1, "nowhere"),
        ("towerline export . --format onnx --out a.tflite", 1, "not a name for ONNX"),
        ("towerline serve", 2, "say what to serve"),
        ("serve.export --help", 0, "--int8"),
        ("serve.run --help", 0, "--model_base_path"),
    ],
)
def test_quick_answers_come_without_tensorflow(tiny_graph, tmp_path, command, status, text):
    words = [tiny_graph if word == "GRAPH" else word for word in command.split()]
    output = run(*words, status=status, cwd=tmp_path, env={"PYTHONPROFILEIMPORTTIME": "1"})
    assert text in output
    assert "import time:" in output
    assert not re.search(r"^import time:.*\btensorflow\b", output, re.MULTILINE)
