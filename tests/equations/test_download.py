"""Downloads, from a server on loopback."""

import errno
import hashlib
import io
import threading
import zipfile
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, HTTPServer
from types import SimpleNamespace

import numpy as np
import pytest
import xarray as xr
from scipy.io import savemat
from studies import Study

from widthlab.data.equations.burgers import Burgers
from widthlab.errors import WidthlabError

FEW = {"samples": 5, "validation_samples": 1, "test_samples": 2}


@pytest.fixture(scope="module")
def made():
    return Burgers(source="generate", grid=8192, **FEW).build()


@pytest.fixture(scope="module")
def bodies(made):
    mat, archive = io.BytesIO(), io.BytesIO()
    savemat(mat, {"a": made.u.values.astype(float), "u": made.s.values.astype(float)})
    with zipfile.ZipFile(archive, "w", zipfile.ZIP_DEFLATED) as zipped:
        zipped.writestr("burgers_data_R10.mat", mat.getvalue())
    mat, archive = mat.getvalue(), archive.getvalue()
    return {
        "/R10.mat": mat,
        "/R10.zip": archive,
        "/flaky.mat": mat,
        "/broken-off.mat": mat,
        "/short.mat": mat[:-1000],
        "/short.zip": archive[:-1000],
        "/page.mat": b"\n<!DOCTYPE html><html>Quota exceeded</html>",
    }


@pytest.fixture
def server(bodies, tmp_path, monkeypatch):
    monkeypatch.setenv("WIDTHLAB_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    monkeypatch.setattr("pooch.core.time", SimpleNamespace(sleep=lambda seconds: None))

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            httpd.asked.append(self.path)
            if self.path not in bodies or httpd.asked == ["/flaky.mat"]:
                self.send_error(503 if self.path in bodies else 404)
                return
            self.send_response(200)
            self.send_header("Content-Length", len(bodies[self.path]))
            self.end_headers()
            self.wfile.write(bodies[self.path][: 5000 if "broken" in self.path else None])

    with HTTPServer(("127.0.0.1", 0), Handler) as httpd:
        httpd.asked, httpd.url = [], f"http://127.0.0.1:{httpd.server_port}"
        threading.Thread(target=httpd.serve_forever, args=[0.01], daemon=True).start()
        yield httpd
        httpd.shutdown()


def burgers(server, *names, **keys):
    return Burgers(urls=[f"{server.url}/{name}" for name in names], **FEW | keys)


@pytest.mark.parametrize("name", ["R10.mat", "R10.zip"])
def test_the_rule_downloads_once_for_all_studies(server, made, tmp_path, name):
    problems = {"burgers": {"source": "download", "urls": [f"{server.url}/{name}"], **FEW}}
    for folder in ("first", "second"):
        study = Study(tmp_path / folder, problems=problems)
        study.run("results/t/data/burgers.nc")
        data = xr.load_dataset(study.out / "data" / "burgers.nc")
        np.testing.assert_array_equal(data.s, made.s[:, ::32])
        assert data.attrs["source"].startswith("downloaded")
        assert "viscosity 0.1 holds" in data.attrs["checks"]
    assert server.asked == [f"/{name}"]


@pytest.mark.parametrize(
    ("name", "keys", "cause"),
    [
        ("page.mat", {}, "HTML page"),
        ("gone.mat", {}, "404"),
        ("broken-off.mat", {}, "IncompleteRead"),
        ("short.mat", {}, "short.mat"),
        ("short.zip", {}, "short"),
        ("R10.mat", {"sha256": "0" * 64}, "SHA256"),
    ],
)
def test_a_bad_download_is_an_error_and_is_not_cached(server, tmp_path, name, keys, cause):
    with pytest.raises(WidthlabError, match=cause):
        burgers(server, name, source="download", **keys).build()
    assert [file for file in tmp_path.rglob("*") if file.is_file() and file.stat().st_size] == []


def test_retries_then_the_next_mirror(server, bodies):
    assert burgers(server, "flaky.mat").download().read_bytes() == bodies["/R10.mat"]
    assert burgers(server, "page.mat", "gone.mat", "R10.zip").download().exists()
    assert server.asked == [*["/flaky.mat"] * 2, "/page.mat", *["/gone.mat"] * 3, "/R10.zip"]


def test_two_jobs_download_once_where_there_is_no_flock(server, monkeypatch):
    def no_flock(*_):
        raise OSError(errno.ENOSYS, "Function not implemented")

    monkeypatch.setattr("fcntl.flock", no_flock)
    with ThreadPoolExecutor(2) as jobs:
        first, second = jobs.map(Burgers.download, [burgers(server, "R10.zip")] * 2)
    assert first == second
    assert first.exists()
    assert server.asked == ["/R10.zip"]


def test_a_right_checksum_is_accepted(server, bodies):
    assert burgers(
        server, "R10.zip", sha256=hashlib.sha256(bodies["/R10.zip"]).hexdigest()
    ).download()


def test_auto_generates_when_no_mirror_answers_and_says_so(server, capsys):
    problem = burgers(server, "gone.mat")
    assert problem.download() is None
    assert "generated instead" in capsys.readouterr().out
    assert problem.build().attrs["source"] == "generated"
