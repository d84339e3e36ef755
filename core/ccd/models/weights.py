"""Pretrained weights: from a folder or a file, or from Hugging Face once."""

import json
import os
import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from ccd.base.errors import UserError
from ccd.base.progress import Progress
from ccd.imaging.loading import file_digest
from ccd.models.stored import fingerprint

CONFIG, TENSORS, PREPROCESSOR = "config.json", "model.safetensors", "preprocessor_config.json"
KERAS_TENSORS, KERAS_PREPROCESSOR = "model.weights.h5", "image_converter.json"
_HUB_NAME = re.compile(r"[\w][\w.-]*/[\w.-]+")


@dataclass(frozen=True)
class Weights:
    """A model's files, by the names that Hugging Face gives them."""

    files: dict[str, Path]

    @property
    def place(self) -> Path:
        return next(iter(self.files.values())).parent

    def read(self, name: str) -> dict[str, Any]:
        """Empty if the model has no such file."""
        try:
            return dict(json.loads(self.files[name].read_bytes())) if name in self.files else {}
        except (ValueError, TypeError) as error:
            raise UserError(f"{self.files[name]} is not a JSON object. Fetch the model's files again.") from error

    @cached_property
    def digest(self) -> str:
        """Of the files, byte for byte."""
        return "".join(self._file_digests[name] for name in sorted(self.files))

    @cached_property
    def identity(self) -> str:
        """Like `digest`, but the same for the copy in a saved run, whose JSON is written anew without private keys."""
        settings = {
            name: {key: value for key, value in self.read(name).items() if not key.startswith("_")}
            for name in self.files
            if name.endswith(".json")
        }
        return fingerprint(self._file_digests | settings)

    @cached_property
    def _file_digests(self) -> dict[str, str]:
        return {name: file_digest(path)[:16] for name, path in self.files.items()}


def weights_in(folder: Path) -> Weights:
    names = [CONFIG, PREPROCESSOR, KERAS_PREPROCESSOR]
    paths = [*(folder / name for name in names), *folder.glob("*.safetensors"), *folder.glob("*.weights.h5")]
    return Weights({path.name: path for path in paths if path.is_file()})


def find_weights(backbone: str, progress: Progress) -> Weights:
    """The server is asked only for what is not on this machine yet."""
    path = Path(backbone).expanduser()
    if path.is_file() and path.suffix == ".safetensors":
        return Weights(weights_in(path.parent).files | {TENSORS: path} if path.name == TENSORS else {TENSORS: path})
    if backbone and path.is_dir():
        weights = weights_in(path)
        if all(name.endswith(".json") for name in weights.files):
            raise UserError(f"{path} holds no model. It needs the model's {CONFIG} and {TENSORS}.")
        return weights
    name = backbone.removeprefix("hf://")
    if not _HUB_NAME.fullmatch(name):
        raise UserError(f'"{backbone}" is not a folder, a .safetensors file or a Hugging Face name (owner/model).')
    files = {CONFIG: _fetch(name, CONFIG, progress)}
    config = Weights(files).read(CONFIG)
    if "registered_name" in config:
        rest = [KERAS_PREPROCESSOR, KERAS_TENSORS]
    else:  # timm keeps its preprocessing in the configuration, and DINOv2's is ImageNet's
        rest = [TENSORS] if config.get("model_type", "dinov2") == "dinov2" else [PREPROCESSOR, TENSORS]
    return Weights(files | {file: _fetch(name, file, progress) for file in rest})


def _fetch(name: str, file: str, progress: Progress) -> Path:
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"  # read on import
    os.environ.setdefault("HF_HUB_VERBOSITY", "error")
    from huggingface_hub import errors, hf_hub_download, try_to_load_from_cache

    if isinstance(cached := try_to_load_from_cache(name, file), str):
        return Path(cached)
    progress.begin(f"Downloading {name}")
    by_hand = (
        f"On another machine, save {CONFIG} and {TENSORS} from huggingface.co/{name} in a folder, and name that folder"
        " (--set backbone=FOLDER, or Detectors ▸ Use weights from a folder)."
    )
    try:
        return Path(hf_hub_download(name, file, tqdm_class=_progress_bar(f"Downloading {name}", progress)))
    except (errors.RepositoryNotFoundError, errors.RemoteEntryNotFoundError) as error:
        raise UserError(f"Hugging Face has no {file} for {name}, or it needs a login. Check the name.") from error
    except Exception as error:
        if isinstance(error, OSError) and error.errno:
            raise  # the disk, not the network
        refusal = error if isinstance(error, errors.HfHubHTTPError) else error.__cause__
        if isinstance(refusal, errors.HfHubHTTPError):
            cause = f"huggingface.co refused them (HTTP {refusal.response.status_code})"
        else:
            cause = "there is no network connection to huggingface.co"
        raise UserError(f"The weights of {name} are not on this machine, and {cause}. {by_hand}") from error


def _progress_bar(stage: str, progress: Progress) -> Any:
    from tqdm import tqdm

    class Bar(tqdm):
        def __init__(self, *, total: int | None = None, initial: int = 0, **ignored: Any) -> None:
            super().__init__(total=total, initial=initial, disable=True)
            progress.begin(stage, total and total - initial)

        def update(self, n: float | None = 1) -> None:
            progress.advance(int(n or 0))

        def update_transfer(self, n: float | None = 1) -> None:
            """With this method present, the hub makes one bar for a file instead of two."""

        def set_transfer_postfix_str(self, *ignored: Any, **also_ignored: Any) -> None:
            """Called on a bar that has `update_transfer`."""

    return Bar
