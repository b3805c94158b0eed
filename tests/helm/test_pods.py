"""Runs the real binary as the chart says, from the notes through an upgrade."""

import json
import re
import stat
from pathlib import Path

import pytest

from cluster import POSTGRES, REPLICATED, ROOT, TLS
from pods import pod_ip
from processes import until


def enrol_agent(user):
    user.sayso("apply", ROOT / "examples/acme.yaml")
    return user.sayso("key", "create", "--agent", "books")


def verdict(user, agent, **variables):
    return json.loads(user.sayso("call", "crm.get", "--json", SAYSO_TOKEN=agent, **variables))["verdict"]


def assert_logs_hold_no_key(release, pods):
    for pod in pods:
        log = pod.log.read_text()
        assert "listening" in log
        assert release.master_key() not in log
        assert not re.search(r"sayso_\w+_[0-9a-f]{32}", log)


def await_shares(pods):
    def are_even():
        shares = [pod.metric("sayso_shards_held") for pod in pods]
        return sum(shares) == 256 and max(shares) - min(shares) < len(pods)

    until("the shards are evened out", are_even, *(pod.process for pod in pods))


@pytest.mark.usefixtures("databases")
@pytest.mark.parametrize("values", [{}, TLS, POSTGRES], ids=["default", "tls", "postgres"])
def test_one_node_keeps_its_keys_through_an_upgrade(release, kubelet, user, certify, values):
    ip = pod_ip()
    certify(ip)
    notes = release.install(values)
    (old,) = kubelet.start(ip)
    assert "Uid:\t0\t" not in Path(f"/proc/{old.process.pid}/status").read_text()
    home = Path(old.env["SAYSO_HOME"])
    assert stat.S_IMODE(home.stat().st_mode) == 0o700
    first_key = json.loads((home / "credentials.json").read_text())["servers"][0]["owner_key"]

    assert "default" in user.follow(notes, old)
    assert (user.home / "sayso-master.key").read_text() == release.master_key()
    agent = enrol_agent(user)

    release.install(values | {"image": {"tag": "next"}})
    old.drain()
    assert verdict(user, agent) == "allow"
    old.await_exit()
    (new,) = kubelet.start(ip)
    assert verdict(user, agent) == "allow"
    assert "books" in user.sayso("policy", "get", SAYSO_TOKEN=first_key)
    assert "default" in user.sayso("tenant", "list")
    assert_logs_hold_no_key(release, [old, new])


@pytest.mark.usefixtures("databases")
@pytest.mark.parametrize("values", [REPLICATED, REPLICATED | TLS], ids=["plaintext", "tls"])
def test_every_call_is_answered_through_a_rolling_update(release, kubelet, user, certify, values):
    values = values | {"drainDelaySeconds": 1}
    notes = release.install(values)
    ips = [pod_ip() for _ in range(release.deployment()["spec"]["replicas"])]
    # The certificate has no other pod's address, so nodes must know each other by the Service's name.
    certify(ips[0])
    entry, *others = kubelet.start(*ips)
    await_shares([entry, *others])
    user.follow(notes, entry)
    agent = enrol_agent(user)
    for pod in others:
        key = pod.exec("sayso", "key", "recover", "--tenant", "default").strip()
        assert "books" in user.sayso("policy", "get", SAYSO_TOKEN=key)

    release.install(values | {"image": {"tag": "next"}})
    new = []
    for old in [*others, entry]:
        new += kubelet.start(pod_ip())
        old.process.terminate()
        while old is not entry and old.process.poll() is None:
            assert verdict(user, agent) == "allow"
        old.await_exit()
    new += kubelet.start(entry.ip)
    await_shares(new)
    assert verdict(user, agent) == "allow"
    assert_logs_hold_no_key(release, [entry, *others, *new])


@pytest.mark.usefixtures("databases")
def test_sqlite_is_backed_up_and_moves_to_several_nodes(release, kubelet, user):
    notes = release.install({})
    (alone,) = kubelet.start(pod_ip())
    user.follow(notes, alone)
    agent, before = enrol_agent(user), release.deployment()["metadata"]["uid"]
    backup = alone.mounts["/tmp"] / "backup.db"
    alone.exec("sayso", "backup", backup)
    assert backup.read_bytes().startswith(b"SQLite format 3")
    alone.drain()
    alone.await_exit()
    alone.exec("sayso", "migrate-store", "--to", release.secret("postgres")["url"])

    release.install(REPLICATED)
    assert release.deployment()["metadata"]["uid"] != before
    leaving, staying = kubelet.start(pod_ip(), pod_ip())
    leaving.drain()
    assert verdict(user, agent, SAYSO_URL=leaving.url) == "allow"
    leaving.await_exit()
    assert verdict(user, agent, SAYSO_URL=staying.url) == "allow"


@pytest.mark.usefixtures("databases")
def test_a_node_starts_with_ipv6_and_the_other_settings(release, kubelet):
    release.create_secret("mine", {"key": "a master key, saved with a line end\n"})
    values = {
        "ipFamily": "IPv6",
        "masterKey": {"existingSecret": "mine", "key": "key"},
        "drainDelaySeconds": 0,
        "allowDestinations": ["hooks.example", "idp.example:8443"],
        "log": {"filter": "info", "format": "text"},
        "extraEnv": [{"name": "SAYSO_MAX_QUEUE", "value": "4096"}],
    }
    release.install(REPLICATED | values)
    (pod,) = kubelet.start("::1")
    assert pod.metric("sayso_shards_held") == 256
    assert pod.exec("sayso", "key", "recover", "--operator").startswith("sayso_operator_")
    pod.process.terminate()
    pod.await_exit()
