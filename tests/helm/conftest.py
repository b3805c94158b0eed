"""What the tests share. SAYSO_TEST_BINARY names the binary, and tests/services the databases."""

import os
import secrets
import shutil
import tempfile
from pathlib import Path

import pytest

from cluster import ROOT, Release, api_server
from pods import Kubelet, User
from processes import run


@pytest.fixture(scope="session")
def cluster(tmp_path_factory):
    with api_server(tmp_path_factory.mktemp("cluster")) as env:
        yield env


@pytest.fixture(scope="session")
def render(cluster):
    return Release(cluster).render


@pytest.fixture(scope="session")
def programs():
    """A folder with the binary, which the pods' user can read."""
    with tempfile.TemporaryDirectory(prefix="sayso-image.") as folder:
        os.chmod(folder, 0o755)
        binary = shutil.copy(
            os.environ.get("SAYSO_TEST_BINARY", ROOT / "target/debug/sayso"), f"{folder}/sayso"
        )
        os.chmod(binary, 0o755)
        yield Path(folder)


@pytest.fixture
def release(cluster):
    release = Release(cluster)
    release.make_namespace()
    return release


@pytest.fixture
def kubelet(release, programs):
    with Kubelet(release, programs) as kubelet:
        yield kubelet


@pytest.fixture
def user(kubelet, tmp_path):
    return User(kubelet, tmp_path)


@pytest.fixture
def databases(release):
    """The Secrets `postgres`, for a new database, and `redis`."""
    assert "SAYSO_TEST_POSTGRES" in os.environ, "run these tests with `tests/run helm`"
    server, name = os.environ["SAYSO_TEST_POSTGRES"], f"helm_{secrets.token_hex(4)}"
    run("psql", "--no-psqlrc", server, "--command", f"CREATE DATABASE {name}")
    release.create_secret("postgres", {"url": f"{server.rsplit('/', 1)[0]}/{name}"})
    release.create_secret("redis", {"url": os.environ["SAYSO_TEST_REDIS"]})


@pytest.fixture
def certify(release, tmp_path):
    """Makes the Secret `certificate`, for the Service's name and one address."""

    def certify(ip):
        new = ["openssl", "req", "-x509", "-nodes", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256"]
        run(*new, "-subj", "/CN=issuer", "-keyout", "ca.key", "-out", "ca.crt", cwd=tmp_path)
        leaf = [
            "-subj",
            "/CN=sayso",
            "-CA",
            "ca.crt",
            "-CAkey",
            "ca.key",
            "-keyout",
            "tls.key",
            "-out",
            "tls.crt",
        ]
        names = f"subjectAltName=DNS:sayso.{release.namespace}.svc,IP:{ip}"
        run(*new, *leaf, "-addext", names, "-addext", "basicConstraints=CA:FALSE", cwd=tmp_path)
        files = {name: (tmp_path / name).read_text() for name in ("ca.crt", "tls.crt", "tls.key")}
        release.create_secret("certificate", files)

    return certify
