"""Installs, upgrades and uninstalls against a real API server."""

import base64
import re

import pytest

from cluster import CHART, MONITORED, POSTGRES, REPLICATED, ROOT, TLS
from processes import CommandError

EVERYTHING = (REPLICATED | TLS | MONITORED) | {
    "autoscaling": {"enabled": True},
    "podDisruptionBudget": {"maxUnavailable": "25%"},
    "service": {"type": "LoadBalancer", "port": 443, "annotations": {"example.com/internal": "true"}},
    "ingress": {"enabled": True, "host": "sayso.example", "className": "proxy", "tlsSecret": "public"},
    "networkPolicy": {"enabled": True, "egress": [{"ports": [{"port": 5432}]}]},
    "otlpEndpoint": "http://collector:4317",
    "allowDestinations": ["hooks.example", "idp.example:8443"],
    "extraEnv": [{"name": "SAYSO_MAX_QUEUE", "value": "4096"}],
    "extraVolumes": [{"name": "ca", "configMap": {"name": "ca"}}],
    "extraVolumeMounts": [{"name": "ca", "mountPath": "/etc/ca"}],
    "imagePullSecrets": [{"name": "pull"}],
    "serviceAccountName": "default",
    "priorityClassName": "system-cluster-critical",
    "nodeSelector": {"pool": "a"},
    "tolerations": [{"key": "pool", "operator": "Exists"}],
    "podAnnotations": {"example.com/note": 'a: "b"\n{{ c }}'},
    "podLabels": {"team": "yes", "app.kubernetes.io/name": "other"},
}


def pod_of(release):
    template = release.deployment()["spec"]["template"]
    return {"kind": "Pod", "metadata": template["metadata"] | {"name": "pod"}, "spec": template["spec"]}


def test_the_master_key_and_the_volume_outlive_everything(release):
    printed = release.install({})
    key, volume = release.master_key(), release.get("pvc", "sayso")["metadata"]["uid"]
    assert len(key) == 64
    steps = {
        "upgrade": lambda: release.install({"image": {"tag": "next"}}),
        "rollback": lambda: release.helm("rollback", "sayso", "1"),
        "to PostgreSQL": lambda: release.install(POSTGRES),
        "to Redis": lambda: release.install(REPLICATED),
        "named": lambda: release.install({"masterKey": {"existingSecret": "sayso-master-key"}}),
        "unnamed": lambda: release.install({}),
        "uninstall": lambda: release.helm("uninstall", "sayso"),
        "reinstall": lambda: release.install({}),
    }
    for name, step in steps.items():
        printed += step()
        claim = release.get("pvc", "sayso")["metadata"]
        assert (release.master_key(), claim["uid"], claim.get("deletionTimestamp")) == (key, volume, None), (
            name
        )
    assert key not in printed
    assert base64.b64encode(key.encode()).decode() not in printed


def test_a_render_without_the_cluster_cannot_replace_the_master_key(release):
    release.install({})
    key = release.master_key()
    with pytest.raises(CommandError, match="immutable"):
        release.kubectl("apply", "-f", "-", input=release.helm("template", "sayso", CHART))
    assert release.master_key() == key


def test_a_named_master_key_renders_the_same_every_time(render):
    values = {"masterKey": {"existingSecret": "mine"}}
    assert render(values) == render(values)
    assert render({})["Secret"] != render({})["Secret"]


def test_an_upgrade_never_makes_a_second_master_key(release):
    release.install({})
    with pytest.raises(CommandError, match="has no key other"):
        release.install({"masterKey": {"key": "other"}})
    release.kubectl("delete", "secret", "sayso-master-key")
    with pytest.raises(CommandError, match="sayso-master-key is missing"):
        release.install({})


def test_every_optional_object_is_accepted_and_removed_again(release):
    kinds = "deploy,svc,pdb,hpa,ingress,networkpolicy,servicemonitor,prometheusrule,configmap"
    release.install({})
    release.install(EVERYTHING)
    objects = {item["kind"]: item for item in release.get(kinds)["items"]}
    assert len(objects) == len(kinds.split(","))
    # Helm lets a field that the API does not know pass.
    manifest = release.helm("get", "manifest", "sayso")
    release.kubectl("apply", "--dry-run=server", "--validate=strict", "-f", "-", input=manifest)

    spec = {kind: item.get("spec") for kind, item in objects.items()}
    pod = spec["Deployment"]["template"]
    selectors = [
        spec["Service"]["selector"],
        spec["PodDisruptionBudget"]["selector"]["matchLabels"],
        spec["NetworkPolicy"]["podSelector"]["matchLabels"],
        spec["NetworkPolicy"]["ingress"][0]["from"][0]["podSelector"]["matchLabels"],
        spec["NetworkPolicy"]["egress"][0]["to"][0]["podSelector"]["matchLabels"],
        *(spread["labelSelector"]["matchLabels"] for spread in pod["spec"]["topologySpreadConstraints"]),
    ]
    assert all(selector and selector.items() <= pod["metadata"]["labels"].items() for selector in selectors)
    monitored = spec["ServiceMonitor"]["selector"]["matchLabels"]
    assert monitored.items() <= objects["Service"]["metadata"]["labels"].items()
    assert (
        spec["HorizontalPodAutoscaler"]["scaleTargetRef"]["name"] == objects["Deployment"]["metadata"]["name"]
    )
    assert pod["metadata"]["annotations"] == EVERYTHING["podAnnotations"]

    release.install({})
    assert {item["kind"] for item in release.get(kinds)["items"]} == {"Deployment", "Service"}


@pytest.mark.parametrize("name", ["a", "true", "x" * 53])
def test_any_release_name_will_do(release, name):
    release.helm("install", name, CHART, values=EVERYTHING)
    assert release.deployment()["spec"]["selector"]["matchLabels"]["app.kubernetes.io/instance"] == name


@pytest.mark.parametrize("values", [{}, EVERYTHING], ids=["default", "everything"])
def test_restricted_pod_security_admits_the_pod(release, values):
    release.install(values)
    release.create(pod_of(release))
    spec = release.get("pod", "pod")["spec"]
    assert spec["containers"][0]["securityContext"]["readOnlyRootFilesystem"]
    assert (spec["enableServiceLinks"], spec["automountServiceAccountToken"]) == (False, False)


def test_the_namespace_does_enforce_pod_security(release):
    release.install({"podSecurityContext": {"runAsNonRoot": False}})
    with pytest.raises(CommandError, match='violates PodSecurity "restricted'):
        release.create(pod_of(release))


def test_the_docs_copy_of_a_pod_has_its_settings_and_takes_no_traffic(release):
    release.install({})
    pod = pod_of(release)
    release.create(pod)
    command = re.search(r"^kubectl (debug .*)$", (ROOT / "docs/kubernetes.md").read_text(), re.MULTILINE)[1]
    release.kubectl(*command.replace("POD", "pod").split())
    copy = release.get("pod", "upkeep")
    (container,), (original,) = copy["spec"]["containers"], pod["spec"]["containers"]
    assert (container["env"], copy["spec"]["volumes"]) == (original["env"], pod["spec"]["volumes"])
    assert (container["command"][0], container.get("args")) == ("sleep", None)
    assert not container.keys() & {"startupProbe", "livenessProbe"}
    assert "labels" not in copy["metadata"]
