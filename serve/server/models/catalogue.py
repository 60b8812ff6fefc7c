"""The served models, and changes to their list."""

import asyncio
import os
from argparse import Namespace
from functools import cached_property
from pathlib import Path
from typing import Any

from grpc import StatusCode
from tensorflow_serving.config.model_server_config_pb2 import TENSORFLOW, ModelServerConfig

from serve.server.config_files import read_message
from serve.server.errors import ServingError, UnknownModelError, invalid, log
from serve.server.models.loading import Loader
from serve.server.models.model import Model
from serve.versions import MODEL_NAME
from train.host.commands import UserError

_PLATFORM, _DEFAULT_NAME = "tensorflow", "default"


class Catalogue:
    def __init__(self, flags: Namespace) -> None:
        self.models: dict[str, Model] = {}
        self.draining = False
        self._flags = flags
        self._loader = Loader(flags)
        self._changing = asyncio.Lock()

    @property
    def ready(self) -> bool:
        return not self.draining and all(model.serving for model in self.models.values())

    @property
    def by_name(self) -> dict[str, Model]:
        """A model that is named after its folder also answers to TensorFlow Serving's default name."""
        is_named = self._flags.model_name or self._flags.model_config_file
        model = None if is_named else self.models.get(self._own_name)
        return {_DEFAULT_NAME: model, **self.models} if model else self.models

    def find(self, request: Any) -> Model:
        name = request.model_spec.name
        if not name:
            raise invalid("the request needs a model_spec with the model's name")
        if not (model := self.by_name.get(name)):
            raise UnknownModelError(name, sorted(self.models))
        return model

    async def start(self) -> None:
        """Returns once every model has a version that serves."""
        try:
            configs = _validated(self._configuration())
            self.models = {name: Model(config, self._loader, self._flags) for name, config in configs.items()}
            for model in self.models.values():
                await self._await_first_version(model)
            for config in configs.values():
                self._check_labels(config, settled={})
        except ServingError as error:
            raise UserError(f"{self._flags.model_config_file or 'the command line'}: {error}") from None

    async def reload(self, configuration: Any) -> None:
        """Replace the list of models. If a new model does not load, the list stays as it was."""
        configs = _validated(configuration)
        async with self._changing:
            for name, config in configs.items():
                self._check_labels(
                    config, self.models[name].config.version_labels if name in self.models else {}
                )
            added = await self._load_new(
                [config for name, config in configs.items() if name not in self.models]
            )
            removed = [model for name, model in self.models.items() if name not in configs]
            self.models = {name: added.get(name) or self.models[name] for name in configs}
            for name, model in self.models.items():
                model.config = configs[name]
                await model.refresh()
            for model in removed:
                await model.unload(but=set())

    async def watch_folders(self) -> None:
        while (seconds := self._flags.file_system_poll_wait_seconds) > 0:
            await asyncio.sleep(seconds)
            async with self._changing:
                for model in self.models.values():
                    await model.refresh()

    async def watch_config_file(self) -> None:
        complaint = None
        while self._flags.model_config_file and (seconds := self._flags.model_config_file_poll_wait_seconds):
            await asyncio.sleep(seconds)
            try:
                await self.reload(self._configuration())
                complaint = None
            except (ServingError, UserError, OSError) as error:
                if complaint != (complaint := str(error)):
                    log.warning("%s was not applied: %s", self._flags.model_config_file, error)

    async def close(self) -> None:
        for model in self.models.values():
            await model.unload(but=set())

    @cached_property
    def _own_name(self) -> str:
        folder = Path(os.path.abspath(self._flags.model_base_path)).name  # noqa: PTH100  (a link keeps its name)
        return self._flags.model_name or (folder if MODEL_NAME.fullmatch(folder) else _DEFAULT_NAME)

    def _configuration(self) -> Any:
        if self._flags.model_config_file:
            return read_message(self._flags.model_config_file, ModelServerConfig())
        base_path = str(self._flags.model_base_path.absolute())
        config = {"name": self._own_name, "base_path": base_path, "model_platform": _PLATFORM}
        return ModelServerConfig(model_config_list={"config": [config]})

    async def _await_first_version(self, model: Model) -> None:
        if not Path(model.config.base_path).is_dir():
            raise invalid(f"the base_path of {model.name!r}, {model.config.base_path}, is not a folder")
        await model.refresh()
        if not model.serving and not model.has_given_up:
            log.warning("%s: waiting for a version that loads, in %s", model.name, model.config.base_path)
        while not model.serving:
            if model.has_given_up:
                raise UserError(f"nothing could be loaded; {model.failure}")
            await asyncio.sleep(max(self._flags.file_system_poll_wait_seconds, 0) or 1)
            await model.refresh()

    async def _load_new(self, configs: list[Any]) -> dict[str, Model]:
        added: dict[str, Model] = {}
        for config in configs:
            model = added[config.name] = Model(config, self._loader, self._flags)
            await model.refresh()
            if not model.serving:
                for other in added.values():
                    await other.unload(but=set())
                reason = model.failure or f"{config.base_path} holds no version of {config.name!r}"
                raise ServingError(StatusCode.UNKNOWN, f"a new model did not load; {reason}")
        return added

    def _check_labels(self, config: Any, settled: Any) -> None:
        serving = self.models[config.name].serving if config.name in self.models else {}
        for label, number in config.version_labels.items():
            excused = label not in settled and self._flags.allow_version_labels_for_unavailable_models
            if number not in serving and settled.get(label) != number and not excused:
                message = (
                    f"label {label!r} of {config.name!r} points to version {number}, which is not available"
                )
                raise ServingError(StatusCode.FAILED_PRECONDITION, message)


def _validated(configuration: Any) -> dict[str, Any]:
    if not configuration.HasField("model_config_list"):
        raise invalid("the configuration needs a model_config_list")
    configs: dict[str, Any] = {}
    for config in configuration.model_config_list.config:
        if not config.name or config.name in configs:
            raise invalid(f"each model needs a name of its own, which {config.name!r} is not")
        if not Path(config.base_path).is_absolute():
            raise invalid(
                f"the base_path of {config.name!r} must be an absolute path, not {config.base_path!r}"
            )
        if config.model_platform != _PLATFORM and (config.model_platform or config.model_type != TENSORFLOW):
            raise invalid(f'model {config.name!r} needs model_platform: "{_PLATFORM}"')
        configs[config.name] = config
    return configs
