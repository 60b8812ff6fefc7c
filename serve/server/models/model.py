"""One model's versions, kept in step with its folder and its version policy."""

import asyncio
import contextlib
import time
from argparse import Namespace
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from grpc import StatusCode

from serve.server import metrics
from serve.server.errors import ServingError, as_serving_error, invalid, log
from serve.server.models.loading import Loaded, Loader
from serve.versions import version_folders

type FileStates = frozenset[tuple[Path, int, int]]


@dataclass
class Version:
    state: str = "START"  # a name of ModelVersionStatus.State
    error: ServingError | None = None
    tried: FileStates | None = None  # the files as they were at the last attempt to load them
    retries_left: int = 0
    retry_at: float = 0.0


class Model:
    """All methods run on the event loop, so a request finds a version and joins its queue in one step."""

    def __init__(self, config: Any, loader: Loader, flags: Namespace) -> None:
        self.name: str = config.name
        self.config = config
        self.versions: dict[int, Version] = {}  # every one that was ever tried
        self.serving: dict[int, Loaded] = {}
        self._loader = loader
        self._flags = flags

    def number_for(self, spec: Any) -> int | None:
        """The version that a ModelSpec names, if it names one."""
        if spec.WhichOneof("version_choice") == "version_label":
            if spec.version_label not in self.config.version_labels:
                raise invalid(f"model {self.name!r} has no version label {spec.version_label!r}")
            return self.config.version_labels[spec.version_label]
        return spec.version.value if spec.HasField("version") else None

    def resolve(self, spec: Any) -> Loaded:
        number = self.number_for(spec)
        if number is None and self.serving:
            number = max(self.serving)
        if number not in self.serving:
            which = "no version" if number is None else f"no version {number}"
            raise ServingError(StatusCode.NOT_FOUND, f"model {self.name!r} has {which} loaded")
        return self.serving[number]

    @property
    def failure(self) -> str | None:
        """Why the highest version that failed to load did so."""
        errors = {number: version.error for number, version in self.versions.items() if version.error}
        return f"version {max(errors)} of {self.name!r}: {errors[max(errors)]}" if errors else None

    @property
    def has_given_up(self) -> bool:
        retries = [version.retries_left for version in self.versions.values() if version.error]
        return not self.serving and bool(retries) and not any(retries)

    async def refresh(self) -> None:
        """Load what the policy asks for, highest first, and only then unload the rest."""
        try:
            folders = await asyncio.to_thread(version_folders, Path(self.config.base_path))
        except OSError:
            return  # an unmounted folder is no reason to stop serving
        policy = self.config.model_version_policy
        if policy.HasField("specific"):
            folders = {number: path for number, path in folders.items() if number in policy.specific.versions}
        latest_only = policy.WhichOneof("policy_choice") in (None, "latest")
        wanted = max(policy.latest.num_versions, 1) if latest_only else len(folders)

        kept: set[int] = set()
        for number, folder in folders.items():
            if len(kept) == wanted:
                break
            await self._load_if_due(number, folder)
            if number in self.serving:
                kept.add(number)
        if kept or not folders:
            await self.unload(but=kept)

    async def unload(self, but: set[int]) -> None:
        for number in sorted(self.serving.keys() - but):
            loaded = self.serving.pop(number)
            metrics.available.remove(self.name, str(number))
            self.versions[number] = Version("UNLOADING")
            await loaded.close()
            self.versions[number] = Version("END")
            log.info("%s: version %d unloaded", self.name, number)

    async def _load_if_due(self, number: int, folder: Path) -> None:
        version = self.versions.setdefault(number, Version())
        files = await asyncio.to_thread(_list_files, folder)
        if files != version.tried:
            version.tried, version.retries_left = files, self._flags.max_num_load_retries
        elif version.retries_left and time.monotonic() >= version.retry_at:
            version.retries_left -= 1
        else:
            return

        previous = self.serving.get(number)  # its files have changed, as when a slow copy ends
        if not previous:
            version.state = "LOADING"
        try:
            loaded = await asyncio.to_thread(self._loader.load, number, folder)
        except Exception as cause:
            error = as_serving_error(cause)
            log.warning("%s: %s was refused: %s", self.name, folder, error)
            version.retry_at = time.monotonic() + self._flags.load_retry_interval_micros / 1e6
            if not previous:
                # Any client may ask for the status.
                public = (
                    str(error).replace(str(folder.resolve()), folder.name).replace(str(folder), folder.name)
                )
                version.state, version.error = "END", ServingError(error.code, public)
            return
        if not await asyncio.to_thread(_list_files, folder) >= files:
            # It was deleted or replaced meanwhile. The next look at the folder will tell which.
            version.tried, version.state = None, version.state if previous else "END"
            await loaded.close()
            return
        self.serving[number] = loaded
        self.versions[number] = Version("AVAILABLE", tried=files)
        metrics.available.labels(self.name, number).set(1)
        log.info("%s: version %d loaded (%s)", self.name, number, loaded.servable.runtime)
        if previous:
            await previous.close()


def _list_files(folder: Path) -> FileStates:
    found = set()
    with contextlib.suppress(OSError):  # files come and go while a copy or a deletion is under way
        for path in folder.rglob("*"):
            status = path.stat()
            found.add((path, status.st_size, status.st_mtime_ns))
    return frozenset(found)
