import hashlib
import logging
import os
import subprocess
import sys

import pytest
from huggingface_hub import constants

from course_utils import pretrained
from course_utils.datasets import pretrained_file

MODEL, NAME = "timm/resnet18.a1_in1k", "model.safetensors"


@pytest.fixture
def cached(tmp_path, monkeypatch):
    """Where a private cache would hold the file, which is to contain "weights"."""
    revision = pretrained.MODELS[MODEL][0]
    digests = {NAME: hashlib.sha256(b"weights").hexdigest()}
    monkeypatch.setitem(pretrained.MODELS, MODEL, (revision, digests))
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    path = tmp_path / "models--timm--resnet18.a1_in1k" / "snapshots" / revision / NAME
    path.parent.mkdir(parents=True)
    return path


def test_a_fetched_file_needs_no_network(cached):
    cached.write_bytes(b"weights")
    assert pretrained_file(MODEL, NAME) == cached


def test_a_truncated_file_is_named(cached):
    cached.write_bytes(b"weig")
    with pytest.raises(OSError, match=r"cut short or damaged. Delete .*model\.safetensors"):
        pretrained_file(MODEL, NAME)


def test_a_file_that_cannot_be_fetched_says_what_to_do(cached):
    with pytest.raises(FileNotFoundError, match=r"has not been fetched.*make setup"):
        pretrained_file(MODEL, NAME)
    with pytest.raises(ValueError, match="knows only"):
        pretrained_file(MODEL, "pytorch_model.bin")


def test_set_up_succeeds_without_the_hub_and_says_so(tmp_path):
    offline = os.environ | {"HF_HUB_CACHE": str(tmp_path), "HF_HUB_OFFLINE": "1"}
    command = [sys.executable, "-m", "course_utils.pretrained"]
    printed = subprocess.check_output(command, env=offline, text=True)
    assert "cannot run yet" in printed and len(printed.splitlines()) == 1
    assert subprocess.run([*command, "--strict"], env=offline, capture_output=True).returncode == 1


def test_the_fetch_sends_no_token_and_shows_no_advice_to_get_one(cached, monkeypatch, caplog):
    def download(*_, token=None, **__):
        assert token is False
        logger.warning("You are sending unauthenticated requests to the HF Hub.")
        return cached

    logger = logging.getLogger("huggingface_hub.utils._http")
    monkeypatch.setattr(logger, "handlers", [caplog.handler])
    monkeypatch.setattr("huggingface_hub.hf_hub_download", download)
    cached.write_bytes(b"weights")
    assert pretrained_file(MODEL, NAME) == cached and not caplog.records
    assert logger.isEnabledFor(logging.WARNING)
