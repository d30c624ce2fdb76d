"""Downloading one URL: with progress, with retries, and from where an earlier attempt stopped."""

import logging
import math
import time
from contextlib import suppress
from importlib import metadata
from pathlib import Path

import requests
import urllib3.exceptions
from urllib3 import BaseHTTPResponse, Retry

from drsl_cli.datasets.causes import explain, proxy_remedy, through
from drsl_cli.datasets.partial import DownloadFailed, PartialFile
from drsl_cli.monitor import Progress

log = logging.getLogger(__name__)

CONNECT_SECONDS = 10
TIMEOUT_SECONDS = 30
CHUNK_BYTES = 2**18

RETRY = Retry(total=5, backoff_factor=1, status_forcelist=(408, 429, *range(500, 600)), retry_after_max=60)
"""Waits of 0, 2, 4, 8 and 16 s. The count starts again whenever more of the file has arrived."""


class _Setback(DownloadFailed):
    """Another attempt may succeed."""

    def __init__(self, reason: str, remedy: str | None = None, reply: BaseHTTPResponse | None = None) -> None:
        super().__init__(reason, remedy)
        self.reply = reply


class _Unreachable(_Setback):
    pass


def download(url: str, target: Path, progress: Progress) -> bool:
    """Store the bytes as they are sent, whatever their Content-Encoding. The caller holds a lock on `target`.

    Returns whether they came in one reply that marked its end. If not, a wrong file may be a fault of the
    transfer, and not what the publisher has. A failure keeps what arrived, for the next call.
    """
    partial = PartialFile(target)
    retry, most_bytes, has_answered = RETRY, partial.size, False
    while True:
        try:
            in_one_piece = _attempt(url, partial, progress)
        except _Setback as setback:
            # A machine with no network should not sit through the waits, for each file of a sweep.
            has_answered = has_answered or not isinstance(setback, _Unreachable)
            if partial.size > most_bytes:
                retry, most_bytes = RETRY, partial.size
            if not (has_answered and retry.total):
                kept = f"; the {partial.size / 1e6:.1f} MB that arrived are kept" if partial.size else ""
                raise DownloadFailed(f"{setback}{kept}", setback.remedy) from setback
            retry = retry.increment("GET", url)
            seconds = _wait(retry, setback.reply)
            log.info("Downloading %s: %s. Trying again in %.0f s.", target.name, setback, seconds)
            time.sleep(seconds)
        else:
            partial.finish()
            return in_one_piece


def _wait(retry: Retry, reply: BaseHTTPResponse | None) -> float:
    with suppress(urllib3.exceptions.InvalidHeader):
        if reply is not None and (asked := retry.get_retry_after(reply)):
            return asked
    return retry.get_backoff_time()


def _attempt(url: str, partial: PartialFile, progress: Progress) -> bool:
    if partial.size and partial.size == partial.total:  # A run was stopped at the very end.
        return False
    with _request(url, partial.size) as response:
        status, reply = response.status_code, response.raw
        if RETRY.is_retry("GET", status):
            raise _Setback(_answer(response), reply=reply)
        if status == 200:  # Also from a server that ignores Range.
            partial.restart(reply.headers)
        elif status not in (206, 416):
            raise DownloadFailed(_answer(response), proxy_remedy(response.url))
        elif status == 416 or not partial.is_continued_by(reply.headers):
            partial.discard()
            raise _Setback("the server's file does not continue the part that is here")
        _receive(reply, partial, progress)
        return status == 200 and (partial.total is not None or reply.chunked)


def _request(url: str, start: int) -> requests.Response:
    headers = {"User-Agent": f"drsl/{metadata.version('drsl')}", "Accept-Encoding": "identity"}
    if start:
        headers["Range"] = f"bytes={start}-"
    try:
        return requests.get(url, headers=headers, stream=True, timeout=(CONNECT_SECONDS, TIMEOUT_SECONDS))
    except requests.ReadTimeout as error:
        raise _Unreachable(f"no answer in {TIMEOUT_SECONDS} s{through(url)}", proxy_remedy(url)) from error
    except requests.ConnectionError as error:
        if isinstance(error.args[0], urllib3.exceptions.ProtocolError):
            raise _Setback("cut off") from error
        raise _Unreachable(*explain(error, url)) from error
    except (OSError, urllib3.exceptions.HTTPError) as error:  # Such as a setting that requests cannot use.
        raise DownloadFailed(*explain(error, url)) from error


def _answer(response: requests.Response) -> str:
    return f"HTTP {response.status_code}{through(response.url)}"


def _receive(reply: BaseHTTPResponse, partial: PartialFile, progress: Progress) -> None:
    def report(total: int) -> None:
        progress(f"Downloading {partial.name} (kB)", math.ceil(partial.size / 1000), math.ceil(total / 1000))

    try:
        for chunk in reply.stream(CHUNK_BYTES, decode_content=False):
            partial.append(chunk)
            report(partial.total or 0)
    except urllib3.exceptions.HTTPError as error:
        raise _Setback("cut off") from error
    if partial.size < (partial.total or 0):  # A server may send less of a range than was asked for.
        raise _Setback("cut off")
    report(partial.size)
