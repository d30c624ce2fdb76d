"""A failed download names its cause. Every address here is a loopback server of the test's own."""

import shutil
import socket
import ssl
import subprocess

import pytest

from drsl_cli.datasets.store import DataUnavailable
from tests.datasets.server import loopback_server
from tests.datasets.test_store import CONTENT, pinned


def refusal(store, url):
    with pytest.raises(DataUnavailable) as caught:
        store.fetch(pinned(f"{url}/rows.csv"))
    return str(caught.value)


@pytest.fixture
def set_proxy(monkeypatch):
    def set_to(proxy):
        for name in ("no_proxy", "NO_PROXY"):
            monkeypatch.delenv(name, raising=False)
        for name in ("http_proxy", "https_proxy"):
            monkeypatch.setenv(name, proxy)

    return set_to


@pytest.mark.parametrize("scheme", ["http", "https"])
def test_a_proxy_is_named_without_its_password(store, server, deaf_url, set_proxy, scheme):
    server.script = [407]
    for proxy, cause in ((deaf_url, "Connection refused"), (server.url, "407")):
        set_proxy(proxy.replace("//", "//ann:secret@"))
        message = refusal(store, deaf_url.replace("http", scheme))
        assert cause in message
        assert f"through the proxy {proxy.removeprefix('http://')}" in message
        assert f"Check the proxy in {scheme.upper()}_PROXY" in message
        assert "secret" not in message


@pytest.mark.parametrize("proxy", ["gopher://ann:secret@{}", "http://ann:secret/ '@{}x"])
def test_a_proxy_that_cannot_be_used_is_explained(store, deaf_url, set_proxy, proxy):
    set_proxy(proxy.format(deaf_url.removeprefix("http://")))
    message = refusal(store, deaf_url)
    assert "Check the proxy" in message
    assert "the proxy's address cannot be used" in message
    assert "secret" not in message


def test_an_unknown_name_is_said_to_be(store, deaf_url, monkeypatch):
    def look_up(*_):
        raise socket.gaierror(socket.EAI_NONAME, "Name or service not known")

    monkeypatch.setattr(socket, "getaddrinfo", look_up)
    assert "no connection: the name is not found" in refusal(store, deaf_url)


def test_a_server_that_speaks_no_tls_is_explained(store, server):
    assert "TLS failed with " in refusal(store, server.url.replace("http", "https"))


@pytest.mark.skipif(not shutil.which("openssl"), reason="needs openssl to make a certificate")
def test_an_untrusted_certificate_is_named_and_the_remedy_works(store, tmp_path, monkeypatch):
    command = "openssl req -x509 -newkey ed25519 -nodes -keyout key.pem -out own.pem -subj /CN=test -addext"
    subprocess.run([*command.split(), "subjectAltName=IP:127.0.0.1"], cwd=tmp_path, check=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(tmp_path / "own.pem", tmp_path / "key.pem")
    with loopback_server(tls) as server:
        server.files["rows.csv"] = CONTENT
        message = refusal(store, server.url)
        assert "the certificate is not trusted: self" in message
        assert "REQUESTS_CA_BUNDLE" in message

        monkeypatch.setenv("REQUESTS_CA_BUNDLE", str(tmp_path / "absent.pem"))
        assert "absent.pem). Correct REQUESTS_CA_BUNDLE" in refusal(store, server.url)

        monkeypatch.setenv("REQUESTS_CA_BUNDLE", str(tmp_path / "own.pem"))
        assert store.fetch(pinned(f"{server.url}/rows.csv"))[0].read_bytes() == CONTENT
