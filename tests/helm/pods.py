"""Stands in for a kubelet: runs a Deployment's container as a process, from what the API server holds.

Three things differ from the pod's spec. Mounts are folders, the pod's address is on loopback, and the
node listens on that address alone. Run as root, the process gets the spec's user and groups.
"""

import os
import random
import re
import shlex
import tempfile
from contextlib import ExitStack
from pathlib import Path

from processes import get, run, running, until

IS_ROOT = os.geteuid() == 0


def pod_ip():
    return "127." + ".".join(str(random.randrange(1, 255)) for _ in range(3))


class Kubelet(ExitStack):
    def __init__(self, release, programs):
        super().__init__()
        self.release, self.path = release, f"{programs}:{os.environ['PATH']}"
        self.folder = Path(self.enter_context(tempfile.TemporaryDirectory(prefix="sayso-pods.")))
        self.folder.chmod(0o711)

    def start(self, *ips):
        """Starts a pod at each address, all at once, and waits for their probes to pass."""
        spec = self.release.deployment()["spec"]["template"]["spec"]
        pods = [Pod(self, spec, ip) for ip in ips]
        for pod in pods:
            for probe in "startupProbe", "readinessProbe", "livenessProbe":
                pod.await_probe(probe, 200)
        return pods

    def mount(self, volume, group):
        """A folder that stays root's, and that the pod reaches through its fsGroup."""
        if claim := volume.get("persistentVolumeClaim"):
            folder = self.folder / self.release.get("pvc", claim["claimName"])["metadata"]["uid"]
            folder.mkdir(exist_ok=True)
        else:
            folder = Path(tempfile.mkdtemp(dir=self.folder))
        modes = {folder: 0o2770}
        if secret := volume.get("secret"):
            modes[folder] = 0o750
            for key, text in self.release.secret(secret["secretName"]).items():
                (folder / key).write_text(text)
                modes[folder / key] = secret["defaultMode"]
        for path, mode in modes.items():
            if IS_ROOT:
                os.chown(path, 0, group)
            path.chmod(mode)
        return folder


class Pod:
    def __init__(self, kubelet, spec, ip):
        (self.container,) = spec["containers"]
        self.spec, self.ip, self.host = spec, ip, f"[{ip}]" if ":" in ip else ip
        who = spec["securityContext"]
        volumes = {volume["name"]: kubelet.mount(volume, who["fsGroup"]) for volume in spec["volumes"]}
        self.mounts = {mount["mountPath"]: volumes[mount["name"]] for mount in self.container["volumeMounts"]}

        self.env = {"PATH": kubelet.path}
        for variable in self.container["env"]:
            self.env[variable["name"]] = self.value(variable, kubelet.release)
        everywhere, port = self.env["SAYSO_LISTEN"].rsplit(":", 1)
        assert everywhere == ("[::]" if ":" in ip else "0.0.0.0")
        self.env["SAYSO_LISTEN"] = f"{self.host}:{port}"

        user = [f"--reuid={who['runAsUser']}", f"--regid={who['runAsGroup']}", f"--groups={who['fsGroup']}"]
        variables = [f"{name}={value}" for name, value in self.env.items()]
        self.enter = ["setpriv", "--no-new-privs", *(user if IS_ROOT else []), "env", "-iC/", *variables]
        self.log = kubelet.folder / f"{random.randbytes(4).hex()}.log"
        self.process = kubelet.enter_context(
            running(*self.enter, "sayso", *self.container["args"], log=self.log)
        )

    def value(self, variable, release):
        match variable:
            case {"valueFrom": {"secretKeyRef": {"name": name, "key": key}}}:
                return release.secret(name)[key]
            case {"valueFrom": {"fieldRef": {"fieldPath": "status.podIP"}}}:
                return self.ip
        value = re.sub(r"\$\((\w+)\)", lambda found: self.env[found[1]], variable["value"])
        if not value.startswith("/"):
            return value
        (mount,) = (path for path in self.mounts if Path(value).is_relative_to(path))
        return str(self.mounts[mount] / Path(value).relative_to(mount))

    def port(self, name):
        return next(port["containerPort"] for port in self.container["ports"] if port["name"] == name)

    @property
    def url(self):
        request = self.container["readinessProbe"]["httpGet"]
        return f"{request['scheme'].lower()}://{self.host}:{self.port(request['port'])}"

    def probe(self, name):
        request = self.container[name]["httpGet"]
        return get(
            f"{request['scheme'].lower()}://{self.host}:{self.port(request['port'])}{request['path']}"
        )[0]

    def await_probe(self, name, status):
        until(f"{name} gets {status}", lambda: self.probe(name) == status, self.process)

    def exec(self, *words):
        return run(*self.enter, *words)

    def metric(self, name):
        return float(re.search(rf"^{name} (\S+)$", get(f"{self.url}/metrics")[1], re.MULTILINE)[1])

    def drain(self):
        """Sends SIGTERM, and returns while the node is not ready and still alive."""
        self.process.terminate()
        self.await_probe("readinessProbe", 503)
        assert self.probe("livenessProbe") == 200

    def await_exit(self):
        assert self.process.wait(self.spec["terminationGracePeriodSeconds"]) == 0


class User:
    """Somebody with a shell, kubectl and the sayso command."""

    def __init__(self, kubelet, home):
        self.release, self.home = kubelet.release, home
        self.env = self.release.env | {"PATH": kubelet.path, "SAYSO_HOME": str(home / "sayso")}

    def sayso(self, *words, **variables):
        return run("sayso", *words, env=self.env | variables, cwd=self.home).strip()

    def follow(self, notes, pod):
        """Runs the notes' commands. Those that need a kubelet or the cluster's network go to `pod`."""
        script = []
        for line in re.findall(r"^  (\S.*)$", notes, re.MULTILINE):
            if found := re.search(r" rollout status (\S+)$", line):
                self.release.get(found[1])
                continue
            if found := re.search(r" port-forward (\S+) 7420:(\d+)$", line):
                (port,) = self.release.get(found[1])["spec"]["ports"]
                assert port["port"] == int(found[2])
                continue
            if found := re.match(rf"kubectl -n {self.release.namespace} exec (\S+) --", line):
                self.release.get(found[1])
                line = shlex.join(pod.enter) + line[found.end() :]
            script.append(re.sub(r"(?<=login )(https?://)[^:]+", rf"\g<1>{pod.host}", line))
        return run("bash", "-euo", "pipefail", "-c", "\n".join(script), env=self.env, cwd=self.home)
