"""The real Claude Code, Codex and Gemini CLI, gated by nothing but `sayso connect`."""

import json
import time

import pytest

from hosts import Claude, Codex, Gemini


@pytest.mark.parametrize("host", [Claude(), Codex(), Gemini()], ids=lambda host: host.name)
def test_a_call_is_held_approved_and_denied_and_failures_close(desk, host):
    def with_the_server_down():
        desk.server.terminate()
        desk.server.wait()
        return host.shell("touch unchecked")

    script = [
        host.write(desk.app / "written"),
        host.shell("echo a > free"),
        *(host.shell(f"truncate -s 1 {name}") for name in ["approved", "denied", "orphaned"]),
        with_the_server_down,
    ]
    desk.connect(host, script)
    assert {finding["result"] for finding in desk.sayso("doctor")["findings"]} == {"ok"}
    desk.launch(host)

    approved = desk.card("approved")
    time.sleep(1)
    assert desk.files() == ["free", "written"]
    desk.sayso("approve", approved)
    desk.sayso("deny", desk.card("denied"), "--note", "No more files")
    desk.card("orphaned")
    assert desk.sayso("show", approved)["state"] == "succeeded"
    desk.kill_hook()

    results = desk.finish()
    assert desk.files() == ["approved", "free", "written"]
    assert "No more files" in results[3]
    assert "cannot reach the server" in results[5]
    (checkpoint,) = desk.sayso("undo")
    desk.sayso("undo", "--task", checkpoint["task"])
    assert desk.files() == ["approved", "free"]


def test_codex_does_not_ask_again_to_leave_its_sandbox(desk):
    host, outside = Codex(), desk.root / "outside"
    outside.mkdir()
    escalated = {"sandbox_permissions": "require_escalated", "justification": "It is elsewhere"}
    script = [
        ("multi_agent_v1.send_input", {"target": "nobody", "message": "This handoff opens no card"}),
        ("exec_command", {"cmd": f"touch {outside}/touched", **escalated}),
        host.shell(f"apply_patch <<'EOF'\n{host.write(outside / 'patched')[1]}EOF"),
    ]
    desk.connect(host, script)
    desk.launch(host)
    for name in ["touched", "patched"]:
        desk.sayso("approve", desk.card(name))
    desk.finish()
    assert sorted(path.name for path in outside.iterdir()) == ["patched", "touched"]
    assert [card["state"] for card in desk.sayso("inbox", "--all")] == ["succeeded"] * 2


def test_gemini_hears_before_its_time_limit_that_the_card_waits_and_tries_again(desk):
    host = Gemini()

    def once_it_is_approved():
        assert desk.files() == []
        desk.sayso("approve", desk.card("late"))
        return "run_shell_command", {"command": "truncate -s 1 late", "description": "Once more"}

    desk.connect(host, [host.shell("truncate -s 1 late"), once_it_is_approved])
    settings = json.loads((desk.home / ".gemini/settings.json").read_text())
    settings["hooks"]["BeforeTool"][0]["hooks"][0]["timeout"] = 5000
    desk.write(".gemini/settings.json", json.dumps(settings))
    desk.launch(host)
    assert "is still waiting" in desk.finish()[0]
    assert desk.files() == ["late"]
    assert len(desk.sayso("inbox", "--all")) == 1
