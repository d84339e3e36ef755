"""Pretrained weights: from a folder, or from Hugging Face once."""

import os
import re
from pathlib import Path
from typing import Any

from core.errors import UserError
from core.images import file_digest
from core.jobs.progress import Progress

_HUB_NAME = re.compile(r"[\w][\w.-]*/[\w.-]+")
_FILES = ("config.json", "model.safetensors")


def find_weights(backbone: str, progress: Progress) -> Path:
    """The folder that holds the model. The server is asked only for what is not on this machine yet."""
    folder = Path(backbone).expanduser()
    if folder.is_dir():
        if not (folder / "config.json").is_file() or not _weight_files(folder):
            raise UserError(f"{folder} holds no model. It needs the model's {' and '.join(_FILES)}.")
        return folder
    name = backbone.removeprefix("hf://")
    if not _HUB_NAME.fullmatch(name):
        raise UserError(f"{backbone} is neither a folder nor a Hugging Face name such as facebook/dinov2-small.")
    return [_fetch(name, file, progress) for file in _FILES][-1].parent


def weights_digest(folder: Path) -> str:
    return "".join(file_digest(path)[:16] for path in [folder / "config.json", *_weight_files(folder)])


def _weight_files(folder: Path) -> list[Path]:
    return sorted([*folder.glob("*.safetensors"), *folder.glob("*.weights.h5")])


def _fetch(name: str, file: str, progress: Progress) -> Path:
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"  # read on import
    os.environ.setdefault("HF_HUB_VERBOSITY", "error")
    from huggingface_hub import errors, hf_hub_download, try_to_load_from_cache

    if isinstance(cached := try_to_load_from_cache(name, file), str):
        return Path(cached)
    progress.begin(f"Downloading {name}")
    by_hand = (
        f"On another machine, save {' and '.join(_FILES)} from huggingface.co/{name} in a folder, and name that folder"
        " (--set backbone=FOLDER, or Detector ▸ Use weights from a folder)."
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
