"""A call's config, and the model that is to serve its main bucket."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, TypeAlias

from ._model import Model
from ._tables import FilePath

Config: TypeAlias = FilePath | Mapping[str, Any]
"""A masthead.toml, or its contents as `tomllib` gives them."""


@dataclass
class Setup:
    file: FilePath | None
    contents: Mapping[str, Any] | None
    model: FilePath | None


@contextmanager
def setup(config: Config | None, model: Model | FilePath | None) -> Iterator[Setup]:
    """A model is handed over as a file, so that what is tried is what a server would load."""
    file, contents = (None, config) if isinstance(config, Mapping) else (config, None)
    if not isinstance(model, Model):
        yield Setup(file, contents, model)
        return
    with TemporaryDirectory() as folder:
        model.save(Path(folder, "model"))
        yield Setup(file, contents, Path(folder, "model"))
