"""Pretrained weights from Hugging Face. Run as a module, this fetches them all."""

import argparse
import hashlib
import logging
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path

from tqdm import TqdmWarning

#: For each model, the revision that the lessons use, and the SHA-256 of each file.
MODELS = {
    "timm/resnet18.a1_in1k": (
        "491b427b45c94c7fb0e78b5474cc919aff584bbf",
        {"model.safetensors": "80c49dee3da4822c009c5a7fe591e9223c5a2cfcf95a4067ca4dfb5a7b89c612"},
    ),
    "sentence-transformers/all-MiniLM-L6-v2": (
        "1110a243fdf4706b3f48f1d95db1a4f5529b4d41",
        {
            "model.safetensors": "53aa51172d142c89d9012cce15ae4d6cc0ca6895895114379cacb4fab128d9db",
            "vocab.txt": "07eced375cec144d27c900241f3e339478dec958f92fddbc551f295c992038a3",
        },
    ),
}
FILES = [(model, name) for model, (_, digests) in MODELS.items() for name in digests]


def pretrained_file(model: str, name: str, *, download: bool = True) -> Path:
    """Return the path of a file of a model that the lessons use, fetching it the first time.

    Parameters
    ----------
    model
        "timm/resnet18.a1_in1k" or "sentence-transformers/all-MiniLM-L6-v2".
    name
        "model.safetensors", or for the second model "vocab.txt".
    download
        Whether to fetch a file that is not in Hugging Face's cache on this machine.

    Raises
    ------
    FileNotFoundError
        If the file is not there and cannot be fetched.
    OSError
        If it is cut short or damaged.
    """
    # Its progress bar asks for notebook widgets, and does well without them.
    with warnings.catch_warnings(action="ignore", category=TqdmWarning):
        from huggingface_hub import hf_hub_download

    if (model, name) not in FILES:
        raise ValueError(
            f"The course knows only {FILES}. For another file, use huggingface_hub.hf_hub_download."
        )
    revision, digests = MODELS[model]
    try:
        with _hub_warnings_hidden():
            # The models are public. Without token=False, Colab asks for the reader's secret.
            found = hf_hub_download(
                model, name, revision=revision, token=False, local_files_only=not download
            )
    except Exception as error:  # its kinds of failure vary with the release and the HTTP library
        raise FileNotFoundError(
            f"{name} of {model} has not been fetched from huggingface.co ({type(error).__name__}). "
            "Connect to the network, and run `make setup` or this cell again."
        ) from None
    path = Path(found)
    with path.open("rb") as file:
        if hashlib.file_digest(file, "sha256").hexdigest() != digests[name]:
            raise OSError(
                f"{name} of {model} is cut short or damaged. Delete {path.resolve()}, and run "
                "`make setup` or this cell again."
            )
    return path


@contextmanager
def _hub_warnings_hidden() -> Iterator[None]:
    # The Hub urges every anonymous client to sign in.
    logger = logging.getLogger("huggingface_hub")
    level = logger.level
    logger.setLevel(logging.ERROR)
    try:
        yield
    finally:
        logger.setLevel(level)


def cache_folder() -> Path | None:
    """Return Hugging Face's cache on this machine, or None if its library is not installed."""
    if not find_spec("huggingface_hub"):
        return None
    from huggingface_hub.constants import HF_HUB_CACHE

    return Path(HF_HUB_CACHE).absolute()


def fetched_files() -> dict[Path, Path]:
    """Map each fetched file's place within the cache to the file that holds its content."""
    if not (cache := cache_folder()):
        return {}
    places = [
        Path("models--" + model.replace("/", "--"), "snapshots", MODELS[model][0], name)
        for model, name in FILES
    ]
    return {place: (cache / place).resolve() for place in places if (cache / place).exists()}


def missing_weights(*, download: bool) -> str | None:
    """Return why the lessons that need weights cannot have them, or None if they can."""
    try:
        for model, name in FILES:
            pretrained_file(model, name, download=download)
    except OSError as error:
        return str(error)
    return None


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Fetch the pretrained weights of the lessons.")
    parser.add_argument("--strict", action="store_true", help="fail if one cannot be fetched")
    strict = parser.parse_args().strict
    if reason := missing_weights(download=True):
        print(f"The lessons on pretrained models cannot run yet; the others can. {reason}")
        sys.exit(1 if strict else 0)
