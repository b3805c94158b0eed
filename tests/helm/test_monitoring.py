"""The alerts under promtool, and every query against a real Prometheus that scrapes a real node."""

import json
import re
from urllib.parse import urlencode

import pytest
import yaml

from cluster import MONITORED, ROOT, TLS
from pods import pod_ip
from processes import free_port, get, run, running, until


def histogram(name, le, above):
    """100 a minute up to the bound `le`, and so many in the bucket above it."""
    counts = {le: 100, le * 2: 100 + above, "+Inf": 100 + above}
    return {f'{name}_bucket le="{bound}"': f"0+{count}x800" for bound, count in counts.items()}


# A point a minute. For each alert: what fires it, and the nearest thing that does not.
CASES = {
    "SaysoDown": ({"up": "0x800"}, {'up pod="a"': "0x800", 'up pod="b"': "1x800"}),
    "SaysoShardsUnheld": (
        {'sayso_shards_held pod="a"': "128x800", 'sayso_shards_held pod="b"': "127x800"},
        {'sayso_shards_held pod="a"': "128x800", 'sayso_shards_held pod="b"': "128x800"},
    ),
    "SaysoCommitsSlow": (
        histogram("sayso_commit_seconds", 0.25, 2),
        histogram("sayso_commit_seconds", 0.25, 1),
    ),
    "SaysoStreamsLagging": (
        histogram("sayso_stream_lag_seconds", 1, 2),
        histogram("sayso_stream_lag_seconds", 1, 1),
    ),
    "SaysoShedding": ({"sayso_shed_total": "0+1x800"}, {"sayso_shed_total": "0x15 500x9"}),
    "SaysoBadKeys": ({"sayso_bad_keys_total": "0+70x800"}, {"sayso_bad_keys_total": "0+50x800"}),
    "SaysoCardsUnanswered": (
        {"sayso_open_cards": "1x800"},
        {"sayso_open_cards": "1x800", "sayso_answer_seconds_count": "0x400 1x399"},
    ),
}


def rules_of(objects):
    (group,) = objects["PrometheusRule"]["spec"]["groups"]
    return group["rules"]


def test_each_alert_fires_for_its_cause_alone(render, tmp_path):
    objects = render(MONITORED)
    assert [rule["alert"] for rule in rules_of(objects)] == list(CASES)
    ours = f'namespace="{objects["Service"]["metadata"]["namespace"]}",job="sayso"'

    def series(points, labels):
        parts = {name: name.partition(" ") for name in points}
        return [
            {"series": f"{parts[n][0]}{{{labels},{parts[n][2]}}}", "values": v} for n, v in points.items()
        ]

    def case(name, inputs, firing):
        query = f'count(ALERTS{{alertname="{name}",alertstate="firing",{ours}}}) or vector(0)'
        at = "13h" if name == "SaysoCardsUnanswered" else "20m"
        check = {"expr": query, "eval_time": at, "exp_samples": [{"labels": "{}", "value": firing}]}
        return {"name": name, "interval": "1m", "input_series": inputs, "promql_expr_test": [check]}

    tests = []
    for name, (bad, good) in CASES.items():
        another_release = series(bad, 'namespace="other",job="sayso"')
        tests += [case(name, series(bad, ours), 1), case(name, series(good, ours) + another_release, 0)]
    (tmp_path / "rules.yaml").write_text(yaml.safe_dump(objects["PrometheusRule"]["spec"]))
    (tmp_path / "tests.yaml").write_text(yaml.safe_dump({"rule_files": ["rules.yaml"], "tests": tests}))
    run("promtool", "check", "rules", tmp_path / "rules.yaml")
    run("promtool", "test", "rules", tmp_path / "tests.yaml")


def test_an_alert_can_be_disabled(render):
    objects = render(MONITORED | {"prometheusRule": {"enabled": True, "disabled": ["SaysoBadKeys"]}})
    assert set(CASES) - {rule["alert"] for rule in rules_of(objects)} == {"SaysoBadKeys"}


def scrape_config(release, pod, folder):
    """What the Prometheus Operator would make of the ServiceMonitor, but quicker."""
    (endpoint,) = release.get("servicemonitor", "sayso")["spec"]["endpoints"]
    service = release.get("service", "sayso")
    (port,) = (port for port in service["spec"]["ports"] if port["name"] == endpoint["port"])
    target = {
        "targets": [f"{pod.ip}:{pod.port(port['targetPort'])}"],
        "labels": {"namespace": release.namespace},
    }
    config = {
        "job_name": service["metadata"]["name"],
        "scheme": endpoint["scheme"],
        "metrics_path": endpoint["path"],
        "scrape_interval": "1s",
        "static_configs": [target],
    }
    if tls := endpoint.get("tlsConfig"):
        ca = tls["ca"]["secret"]
        (folder / "issuer.crt").write_text(release.secret(ca["name"])[ca["key"]])
        config["tls_config"] = {"server_name": tls["serverName"], "ca_file": str(folder / "issuer.crt")}
    return config


@pytest.mark.parametrize("values", [MONITORED, MONITORED | TLS], ids=["plaintext", "tls"])
def test_every_query_finds_a_real_nodes_metrics(release, kubelet, user, certify, tmp_path, values):
    ip = pod_ip()
    certify(ip)
    notes = release.install(values)
    (pod,) = kubelet.start(ip)
    address = f"127.0.0.1:{free_port()}"
    config = tmp_path / "prometheus.yaml"
    config.write_text(yaml.safe_dump({"scrape_configs": [scrape_config(release, pod, tmp_path)]}))
    flags = [
        f"--config.file={config}",
        f"--web.listen-address={address}",
        f"--storage.tsdb.path={tmp_path}/data",
    ]
    prometheus = kubelet.enter_context(running("prometheus", *flags, log=tmp_path / "prometheus.log"))

    # A histogram appears with its first value, so a card is opened, watched and answered.
    user.follow(notes, pod)
    user.sayso("apply", ROOT / "examples/acme.yaml")
    books = user.env | {"SAYSO_TOKEN": user.sayso("key", "create", "--agent", "books")}
    watcher = kubelet.enter_context(
        running("sayso", "inbox", "--watch", env=user.env, log=tmp_path / "watch.log")
    )
    until("the watcher is there", lambda: pod.metric("sayso_streams") == 1, watcher)
    transfer = ["pay.transfer", "--args", '{"payee": "Paper & Ink", "amount": 250, "currency": "USD"}']
    call = kubelet.enter_context(running("sayso", "call", *transfer, env=books, log=tmp_path / "call.log"))
    (card,) = until("a card is open", lambda: json.loads(user.sayso("inbox", "--json")), call)
    user.sayso("approve", card["id"])

    dashboard = json.loads(release.get("configmap", "sayso-dashboard")["data"]["sayso.json"])
    queries = [target["expr"] for panel in dashboard["panels"] for target in panel["targets"]]
    variables = {"namespace": release.namespace, "job": "sayso", "__rate_interval": "1m"}
    queries = [re.sub(r"\$(\w+)", lambda found: variables[found[1]], query) for query in queries]
    for rule in release.get("prometheusrule", "sayso")["spec"]["groups"][0]["rules"]:
        selectors = re.findall(r"\w+\{.*?\}", rule["expr"])
        assert selectors
        queries += selectors

    def finds(query):
        status, body = get(f"http://{address}/api/v1/query?{urlencode({'query': query})}")
        assert status != 400, body
        return status == 200 and json.loads(body)["data"]["result"]

    for query in queries:
        until(f"{query} finds something", lambda query=query: finds(query), prometheus)
