"""Why a request failed, and what would help. requests buries the cause under several other errors."""

import socket
import ssl

import requests
from requests.utils import get_environ_proxies, select_proxy


def explain(error: BaseException, url: str) -> tuple[str, str | None]:
    """The cause in a few words, and a remedy unless that is simply to have a network."""
    if request := getattr(error, "request", None):  # After a redirect, it is for another address.
        url = request.url
    first, route = _first_cause(error), through(url)
    if isinstance(first, ssl.SSLCertVerificationError):
        return (
            f"the certificate is not trusted{route}: {first.verify_message.rstrip('.')}",
            "Check this machine's clock, name your network's certificates with REQUESTS_CA_BUNDLE",
        )
    if isinstance(first, socket.gaierror):
        detail = "the name is not found"
    elif isinstance(first, ssl.SSLError):
        detail = f"TLS failed with {first.reason or first.strerror}"
    elif route and isinstance(first, ValueError):  # Its text may quote the proxy's password.
        detail = f"the proxy's address cannot be used ({type(first).__name__})"
    else:
        detail = getattr(first, "strerror", None) or str(first)
    if isinstance(error, requests.ConnectionError):
        return f"no connection{route}: {detail}", proxy_remedy(url)
    if type(error) is OSError:
        return detail, "Correct REQUESTS_CA_BUNDLE"  # The only file that a request opens.
    if route and isinstance(error, requests.exceptions.InvalidSchema):
        return "a SOCKS proxy needs PySocks", "Run pip install PySocks"
    return detail, proxy_remedy(url)


def through(url: str) -> str:
    """The proxy that the request took, if any. Its password must stay out of logs and tables."""
    return f" through the proxy {proxy.rpartition('@')[2]}" if (proxy := _proxy(url)) else ""


def proxy_remedy(url: str) -> str | None:
    return f"Check the proxy in {url.partition(':')[0].upper()}_PROXY" if _proxy(url) else None


def _proxy(url: str) -> str | None:
    return select_proxy(url, get_environ_proxies(url))


def _first_cause(error: BaseException) -> BaseException:
    while earlier := error.__cause__ or error.__context__:
        error = earlier
    return error
