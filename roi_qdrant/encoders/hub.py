"""A model's files from Hugging Face. Its own client starts an interrupted download afresh; this resumes."""

import hashlib
import logging
from collections.abc import Sequence
from pathlib import Path

from huggingface_hub import HfFileMetadata, get_hf_file_metadata, hf_hub_url, try_to_load_from_cache
from huggingface_hub.constants import HF_HUB_ETAG_TIMEOUT
from huggingface_hub.file_download import http_get
from huggingface_hub.utils import build_hf_headers

REVISIONS = {
    "facebook/dinov2-small": "ed25f3a31f01632728cabb09d1542f84ab7b0056",
    "facebook/dinov2-base": "f9e44c814b77203eaa57a6bdbbd535f21ede1415",
    "google/siglip2-base-patch16-224": "75de2d55ec2d0b4efc50b3e9ad70dba96a7b2fa2",
    "google/owlvit-base-patch32": "cbc355fb364588351c5d51c7f74465e8e7ec6f72",
}
_PATIENCE = min(HF_HUB_ETAG_TIMEOUT, 86_400)  # a setting that stands for "forever" overflows a socket's timer
_log = logging.getLogger(__name__)


def fetch(model: str, names: Sequence[str], folder: Path) -> Path:
    """A folder that holds these files: Hugging Face's own cache if that does, or else `folder`."""
    revision = REVISIONS.get(model)
    cached = [try_to_load_from_cache(model, name, revision=revision) for name in names]
    if all(isinstance(path, str) for path in cached):
        return Path(str(cached[0])).parent
    urls = {
        name: hf_hub_url(model, name, revision=revision) for name in names if not (folder / name).exists()
    }
    if about := {name: get_hf_file_metadata(url, timeout=_PATIENCE) for name, url in urls.items()}:
        megabytes = sum(one.size or 0 for one in about.values()) / 1e6
        _log.warning("downloading %s (%s MB) from Hugging Face to %s", model, f"{megabytes:,.0f}", folder)
        folder.mkdir(parents=True, exist_ok=True)
    for name, url in urls.items():
        _download(url, about[name], folder / name)
    return folder


def _download(url: str, about: HfFileMetadata, path: Path) -> None:
    partial = path.with_name(f"{path.name}.{hashlib.sha256(str(about.etag).encode()).hexdigest()[:12]}.part")
    with partial.open("ab") as file:
        http_get(
            url,
            file,
            resume_size=file.tell(),
            expected_size=about.size,
            headers=build_hf_headers(),
            displayed_filename=path.name,
        )
    # The tag of a large file is its SHA-256.
    if len(about.etag or "") == 64 and digest_of(partial) != about.etag:
        partial.unlink()
        raise ValueError(f"{path.name} arrived damaged")
    partial.replace(path)


def digest_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
