"""Downloads, from a server on loopback."""

import hashlib
import socket
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import pytest
from torchvision.datasets import CIFAR10, CIFAR100

from pipeline_lib import progress
from pipeline_lib.data import fetching
from pipeline_lib.data.sources import DOWNLOADS
from pipeline_lib.data.specs import Download
from pipeline_lib.data.steps import download
from pipeline_lib.errors import PerturblabError

DATA = bytes(range(256)) * 4000
PIECE = 2**17


class Mirror(BaseHTTPRequestHandler):
    """The path says how it behaves."""

    def do_GET(self):
        start = int(self.headers.get("Range", "bytes=0-")[6:-1])
        self.server.asked.append((self.path, start))
        start = 0 if self.path == "/no-ranges" else start
        if self.path == "/gone" or start == len(DATA):
            return self.send_error(404 if self.path == "/gone" else 416)
        body = (DATA[::-1] if self.path == "/wrong" else DATA)[start:]
        self.send_response(206 if start else 200)
        self.send_header("Content-Length", len(body))
        self.send_header("Content-Encoding", "gzip")  # As some servers say of any .tar.gz.
        self.end_headers()
        is_cut = self.path in ("/drops", "/stalls")
        self.wfile.write(body[:PIECE] if is_cut else body)
        return self.path == "/stalls" and self.rfile.read(1)

    def log_message(self, *_):
        pass


@pytest.fixture
def server(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "user"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(fetching, "SECONDS_BETWEEN_ROUNDS", 0)
    with ThreadingHTTPServer(("127.0.0.1", 0), Mirror) as http:
        threading.Thread(target=http.serve_forever, args=[0.01], daemon=True).start()

        def get(*paths, folder="project"):
            urls = [f"http://127.0.0.1:{http.server_port}/{path}" for path in paths]
            spec = Download(sha256=hashlib.sha256(DATA).hexdigest(), file="data.tgz", urls=urls)
            download.run(spec, SimpleNamespace(output=tmp_path / folder / "data.tar.gz"))
            return (tmp_path / folder / "data.tar.gz").read_bytes()

        http.asked, http.get, http.kept = [], get, tmp_path / "user/perturblab/data.tgz"
        yield http
        http.shutdown()


def test_the_next_mirror_serves_and_other_folders_download_nothing(server):
    assert server.get("gone", "wrong", "good", "unasked") == DATA
    assert server.get("good", folder="other") == DATA
    assert server.asked == [("/gone", 0), ("/wrong", 0), ("/good", 0)]
    server.kept.write_bytes(DATA[:-1])
    assert server.get("good", folder="third") == DATA


def test_a_connection_that_keeps_dropping_is_resumed_with_progress(server, monkeypatch, caplog):
    monkeypatch.setattr(progress, "SECONDS_BETWEEN_LINES", 0)
    caplog.set_level("INFO")
    assert server.get("drops") == DATA
    assert [start for _, start in server.asked] == list(range(0, len(DATA), PIECE))
    assert "download: 100%" in caplog.text


def test_a_stalled_mirror_is_left_for_another(server, monkeypatch):
    monkeypatch.setattr(fetching, "STALLED_SECONDS", 2)
    assert server.get("stalls", "good") == DATA
    assert server.asked == [("/stalls", 0), ("/good", PIECE)]


@pytest.mark.parametrize("mirror", ["good", "no-ranges"])
@pytest.mark.parametrize("left", [DATA[:999], DATA, b"an error page"], ids=len)
def test_what_an_interrupted_run_left(server, mirror, left):
    server.kept.parent.mkdir(parents=True)
    server.kept.with_name("data.tgz.partial").write_bytes(left)
    assert server.get(mirror) == DATA
    assert server.asked[0] == (f"/{mirror}", len(left))


def test_it_gives_up_and_says_why(server, tmp_path):
    with pytest.raises(
        PerturblabError, match=r"gone \(HTTP 404\) or .*\(wrong SHA-256\).*data.tgz"
    ):
        server.get("gone", "wrong")
    assert len(server.asked) == 2 * fetching.ROUNDS
    assert not server.kept.exists()
    assert not (tmp_path / "project").exists()


def test_a_folder_that_cannot_keep_it_is_named(server, tmp_path):
    (tmp_path / "user").touch()
    with pytest.raises(PerturblabError, match=r"Cannot keep the download in .*XDG_CACHE_HOME"):
        server.get("good")


def test_other_jobs_run_while_a_download_waits(fresh):
    """Through a proxy on loopback, which answers nothing until the models are trained."""
    with socket.create_server(("127.0.0.1", 0)) as proxy:
        fresh.environment = {k: v for k, v in fresh.environment.items() if "proxy" not in k.lower()}
        fresh.environment["https_proxy"] = f"http://127.0.0.1:{proxy.getsockname()[1]}"
        fresh.configure(membership={"data": "location30"})
        process = fresh.start("--until", "train", "download", "--cores", "1")
        output = ""
        while "] Training" not in output:
            output += (line := process.stdout.readline())
            assert line, output
    assert "Downloading https://" in output
    assert "Cannot download" not in output
    assert process.communicate()[0].count("Cannot download") == 1
    assert process.returncode == 1


def test_the_last_address_of_each_cifar_is_torchvisions():
    for name, source in (("cifar10", CIFAR10), ("cifar100", CIFAR100)):
        assert DOWNLOADS[name].urls[-1] == source.url
        assert all(f"/{source.filename}" in url for url in DOWNLOADS[name].urls)
