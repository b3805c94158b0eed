"""What the chart makes of its values, and what it refuses."""

import re
import tomllib

import pytest
import yaml

from cluster import CHART, MONITORED, POSTGRES, REPLICATED, ROOT, TLS, Release
from processes import CommandError

AUTOSCALED = {"autoscaling": {"enabled": True}}
VALUES = yaml.safe_load((CHART / "values.yaml").read_text())


def container(objects):
    return objects["Deployment"]["spec"]["template"]["spec"]["containers"][0]


@pytest.mark.parametrize(
    ("values", "reason"),
    [
        ({"replicaCount": 2}, "SQLite serves one node"),
        (AUTOSCALED, "SQLite serves one node"),
        ({"redis": {"existingSecret": "redis"}}, "Set postgres.existingSecret"),
        (POSTGRES | {"replicaCount": 2}, "Several nodes need Redis"),
        (POSTGRES | AUTOSCALED, "Several nodes need Redis"),
        (POSTGRES | {"persistence": {"existingClaim": "data"}}, "uses no volume"),
        (REPLICATED | AUTOSCALED | {"replicaCount": 3}, "Drop replicaCount"),
        (REPLICATED | AUTOSCALED | {"resources": None}, "Set resources.requests.cpu"),
        (REPLICATED | {"autoscaling": {"enabled": True, "maxReplicas": 2}}, "minReplicas is above"),
        ({"tls": {"serverName": "sayso.example"}}, "Set tls.existingSecret"),
        ({"ingress": {"enabled": True}}, "Set ingress.host"),
        ({"prometheusRule": {"enabled": True}}, "Set serviceMonitor.enabled"),
        ({"prometheusRule": {"disabled": ["SaysoDwon"]}}, "no alert SaysoDwon. Choose from SaysoDown"),
        ({"fullnameOverride": "a.b"}, "cannot name a Service"),
        ({"replicas": 3}, "replicas"),
        ({"replicaCount": -1}, "replicaCount"),
        ({"replicaCount": "three"}, "replicaCount"),
        ({"postgres": {"url": "postgres://db/sayso"}}, "url"),
        ({"postgres": {"existingSecret": "postgres://db/sayso"}}, "existingSecret"),
        ({"image": {"repository": "sayso:1.0"}}, "repository"),
        ({"image": {"tag": 1.10}}, "tag"),
        ({"ipFamily": "IPv5"}, "IPv6"),
        ({"log": {"format": "xml"}}, "json"),
        ({"otlpEndpoint": "collector:4317"}, "otlpEndpoint"),
        ({"allowDestinations": ["https://hooks.example"]}, "allowDestinations"),
        ({"extraEnv": [{"name": "SAYSO_MAX_QUEUE", "value": 4096}]}, "string"),
        ({"podDisruptionBudget": {"maxUnavailable": 0}}, "maxUnavailable"),
    ],
)
def test_impossible_values_fail_with_the_reason(render, values, reason):
    with pytest.raises(CommandError, match=reason):
        render(values)


def test_a_misspelt_value_fails_in_every_section(render):
    free_form = "podSecurityContext", "securityContext"
    sections = [name for name, value in VALUES.items() if value and isinstance(value, dict)]
    sections = [name for name in sections if name not in free_form]
    with pytest.raises(CommandError) as refusal:
        render({name: {f"typo-{name}": 1} for name in sections})
    assert [name for name in sections if f"typo-{name}" not in str(refusal.value)] == []


def test_no_variable_of_the_chart_can_be_set_twice(render):
    everything = REPLICATED | TLS | {"otlpEndpoint": "http://collector:4317", "allowDestinations": ["hooks"]}
    names = {variable["name"] for values in ({}, everything) for variable in container(render(values))["env"]}
    for name in names:
        with pytest.raises(CommandError, match=f"the chart sets {name}. Use"):
            render(everything | {"extraEnv": [{"name": name, "value": "x"}]})


def test_every_variable_is_one_that_serve_reads(render, user):
    everything = REPLICATED | TLS | {"allowDestinations": ["hooks"]}
    names = {variable["name"] for values in ({}, everything) for variable in container(render(values))["env"]}
    known = set(re.findall(r"\[env: (\w+)", user.sayso("serve", "--help")))
    assert names - known == {"POD_IP", "SAYSO_HOME"}


@pytest.mark.parametrize(
    ("values", "replicas", "strategy", "kinds"),
    [
        ({}, 1, "Recreate", {"Secret", "PersistentVolumeClaim"}),
        ({"replicaCount": 0}, 0, "Recreate", {"Secret", "PersistentVolumeClaim"}),
        ({"persistence": {"existingClaim": "a"}, "masterKey": {"existingSecret": "b"}}, 1, "Recreate", set()),
        (POSTGRES, 1, "Recreate", {"Secret"}),
        (REPLICATED, 3, "RollingUpdate", {"Secret", "PodDisruptionBudget"}),
        (REPLICATED | {"replicaCount": 5}, 5, "RollingUpdate", {"Secret", "PodDisruptionBudget"}),
        (
            REPLICATED | AUTOSCALED | {"podDisruptionBudget": {"enabled": False}},
            None,
            "RollingUpdate",
            {"Secret", "HorizontalPodAutoscaler"},
        ),
    ],
)
def test_each_set_up_has_its_objects(render, values, replicas, strategy, kinds):
    objects = render(values)
    spec = objects["Deployment"]["spec"]
    assert (spec.get("replicas"), spec["strategy"]["type"]) == (replicas, strategy)
    assert set(objects) == {"Deployment", "Service"} | kinds


@pytest.mark.parametrize(("values", "plaintext"), [({}, "true"), (TLS, None)])
def test_plaintext_is_on_only_without_a_certificate(render, values, plaintext):
    env = {variable["name"]: variable.get("value") for variable in container(render(values))["env"]}
    assert env.get("SAYSO_PLAINTEXT") == plaintext


@pytest.mark.parametrize(
    ("image", "want"),
    [
        ({}, "sayso:" + tomllib.loads((ROOT / "Cargo.toml").read_text())["workspace"]["package"]["version"]),
        (
            {"repository": "registry.example:5000/team/sayso", "tag": "7"},
            "registry.example:5000/team/sayso:7",
        ),
        ({"tag": "7", "digest": "sha256:" + "a" * 64}, "sayso@sha256:" + "a" * 64),
    ],
)
def test_the_image_is_named_by_tag_or_digest(render, image, want):
    assert container(render({"image": image}))["image"] == want


@pytest.mark.parametrize("values", [{}, REPLICATED | TLS | MONITORED])
def test_helm_lint_finds_nothing(cluster, values):
    assert "0 chart(s) failed" in Release(cluster).helm("lint", "--strict", CHART, values=values)


def test_the_examples_in_the_docs_render(render):
    examples = re.findall(r"```yaml\n(.*?)```", (ROOT / "docs/kubernetes.md").read_text(), re.DOTALL)
    assert examples
    for example in examples:
        assert "Deployment" in render(yaml.safe_load(example))
