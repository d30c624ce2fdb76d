"""Downloading one URL, with progress."""

import math
from dataclasses import dataclass
from pathlib import Path

from drsl_cli.files import atomic_path
from drsl_cli.monitor import Progress

TIMEOUT_SECONDS = 30
CHUNK_BYTES = 2**18


class DownloadFailed(Exception):
    """Its text says why, in a few words."""


def download(url: str, target: Path, progress: Progress) -> None:
    # Late, because most runs download nothing.
    import pooch
    import requests

    try:
        with atomic_path(target) as scratch:
            bar = _Bar(progress, f"Downloading {target.name} (kB)", scratch)
            fetch = pooch.HTTPDownloader(progressbar=bar, chunk_size=CHUNK_BYTES, timeout=TIMEOUT_SECONDS)
            fetch(url, scratch, None)
    except requests.HTTPError as error:
        raise DownloadFailed(f"HTTP {error.response.status_code}") from error  # type: ignore[union-attr]
    except requests.Timeout as error:
        raise DownloadFailed(f"no answer in {TIMEOUT_SECONDS} s") from error
    except requests.exceptions.ChunkedEncodingError as error:
        raise DownloadFailed("cut off") from error
    except requests.exceptions.SSLError as error:
        raise DownloadFailed("no secure connection") from error
    except requests.ConnectionError as error:
        raise DownloadFailed("no connection") from error
    except requests.RequestException as error:
        raise DownloadFailed(type(error).__name__) from error


@dataclass
class _Bar:
    """The part of tqdm's interface that pooch drives. pooch sets `total`, to 0 if it is unknown."""

    progress: Progress
    stage: str
    file: Path
    total: int = 0

    def update(self, _: int) -> None:
        # pooch passes the size of a full chunk, whatever arrived.
        self.progress(self.stage, math.ceil(self.file.stat().st_size / 1000), math.ceil(self.total / 1000))

    def reset(self) -> None:
        """pooch calls this at the end, just before a last update."""
        self.total = self.file.stat().st_size

    def close(self) -> None:
        return None
