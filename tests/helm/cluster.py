"""A real kube-apiserver with etcd on loopback, and releases of the chart in it. It has no nodes."""

import base64
import json
import os
import secrets
from contextlib import contextmanager
from pathlib import Path

import yaml

from processes import free_port, get, run, running, until

ROOT = Path(__file__).resolve().parents[2]
CHART = ROOT / "helm/sayso"

POSTGRES = {"postgres": {"existingSecret": "postgres"}}
REPLICATED = POSTGRES | {"redis": {"existingSecret": "redis"}}
TLS = {"tls": {"existingSecret": "certificate"}}
MONITORED = {name: {"enabled": True} for name in ("serviceMonitor", "prometheusRule", "dashboard")}


@contextmanager
def api_server(folder):
    """Yields the whole environment for kubectl and helm, in which they know of no other cluster."""
    etcd, peers, port = f"http://127.0.0.1:{free_port()}", f"http://127.0.0.1:{free_port()}", free_port()
    server, token, signer = f"https://127.0.0.1:{port}", secrets.token_hex(), folder / "signer.key"
    run("openssl", "genrsa", "-out", signer, "2048")
    (folder / "tokens.csv").write_text(f"{token},test,test,system:masters\n")
    cluster = {"server": server, "certificate-authority": str(folder / "apiserver.crt")}
    config = {
        "clusters": [{"name": "test", "cluster": cluster}],
        "users": [{"name": "test", "user": {"token": token}}],
        "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
        "current-context": "test",
    }
    (folder / "kubeconfig").touch(0o600)
    (folder / "kubeconfig").write_text(json.dumps(config))
    env = {"PATH": os.environ["PATH"], "HOME": str(folder), "KUBECONFIG": str(folder / "kubeconfig")}
    etcd_flags = [
        f"--data-dir={folder}/etcd",
        f"--listen-client-urls={etcd}",
        f"--advertise-client-urls={etcd}",
        f"--listen-peer-urls={peers}",
        f"--initial-advertise-peer-urls={peers}",
        f"--initial-cluster=default={peers}",
        "--unsafe-no-fsync",
    ]
    api_flags = [
        f"--etcd-servers={etcd}",
        "--bind-address=127.0.0.1",
        "--advertise-address=127.0.0.1",
        f"--secure-port={port}",
        "--endpoint-reconciler-type=none",
        f"--cert-dir={folder}",
        f"--token-auth-file={folder}/tokens.csv",
        "--authorization-mode=RBAC",
        "--service-cluster-ip-range=10.96.0.0/16",
        f"--service-account-issuer={server}",
        f"--service-account-key-file={signer}",
        f"--service-account-signing-key-file={signer}",
    ]
    with (
        running("etcd", *etcd_flags, log=folder / "etcd.log", env=env) as store,
        running("kube-apiserver", *api_flags, log=folder / "api.log", env=env) as api,
    ):
        bearer = {"Authorization": f"Bearer {token}"}
        until("the API is ready", lambda: get(f"{server}/readyz", bearer)[0] == 200, store, api)
        crds = Path(__file__).with_name("crds.yaml")
        run("kubectl", "create", "-f", crds, env=env)
        run("kubectl", "wait", "--for=condition=Established", "-f", crds, env=env)
        yield env


class Release:
    """The release `sayso`, in a namespace of its own that enforces restricted Pod Security."""

    def __init__(self, env):
        self.env, self.namespace = env, f"test-{secrets.token_hex(4)}"

    def make_namespace(self):
        labels = {"pod-security.kubernetes.io/enforce": "restricted"}
        self.create(
            {"kind": "Namespace", "metadata": {"name": self.namespace, "labels": labels}},
            {"kind": "ServiceAccount", "metadata": {"name": "default"}},
        )

    def kubectl(self, *words, **options):
        return run("kubectl", "-n", self.namespace, *words, env=self.env, **options)

    def helm(self, *words, values=None):
        flags = [] if values is None else ["--values", "-"]
        return run("helm", "-n", self.namespace, *words, *flags, env=self.env, input=json.dumps(values))

    def install(self, values):
        """Installs or upgrades, and returns all that helm printed."""
        return self.helm("upgrade", "--install", "--reset-values", "sayso", CHART, values=values)

    def render(self, values, name="sayso"):
        """The objects by kind, made without a look at the cluster."""
        text = self.helm("template", name, CHART, values=values)
        return {item["kind"]: item for item in yaml.safe_load_all(text) if item}

    def create(self, *items):
        text = yaml.safe_dump_all({"apiVersion": "v1"} | item for item in items)
        self.kubectl("create", "--validate=strict", "-f", "-", input=text)

    def get(self, *what):
        return json.loads(self.kubectl("get", *what, "-o", "json"))

    def deployment(self):
        (only,) = self.get("deployments")["items"]
        return only

    def create_secret(self, name, data):
        self.create({"kind": "Secret", "metadata": {"name": name}, "stringData": data})

    def secret(self, name):
        data = self.get("secret", name)["data"]
        return {key: base64.b64decode(value).decode() for key, value in data.items()}

    def master_key(self):
        return self.secret("sayso-master-key")["master-key"]
