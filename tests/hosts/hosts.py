"""How each real host is pointed at the fake model, with its telemetry off, and how its tools are called."""

import json
from pathlib import Path

MODULES = Path(__file__).resolve().parent / "node_modules"


class Claude:
    name = "claude"
    script = MODULES / "@anthropic-ai/claude-code/cli-wrapper.cjs"
    arguments = ("-p", "Go")

    def prepare(self, desk, url):
        desk.env.update(
            ANTHROPIC_BASE_URL=url,
            ANTHROPIC_API_KEY="fake",
            CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC="1",
            DISABLE_TELEMETRY="1",
        )

    def shell(self, line):
        return "Bash", {"command": line}

    def write(self, path):
        return "Write", {"file_path": str(path), "content": "new\n"}


class Codex:
    name = "codex"
    script = MODULES / "@openai/codex/bin/codex.js"
    arguments = ("exec", "--skip-git-repo-check", "--sandbox", "workspace-write", "Go")

    def prepare(self, desk, url):
        desk.write(
            ".codex/config.toml",
            f"""
            model = "gpt-5.5"
            model_provider = "fake"
            approval_policy = "on-request"
            check_for_update_on_startup = false
            analytics.enabled = false
            feedback.enabled = false
            features.plugins = false
            [model_providers.fake]
            name = "fake"
            base_url = "{url}/v1"
            wire_api = "responses"
            supports_websockets = false
            """,
        )

    def shell(self, line):
        return "exec_command", {"cmd": line}

    def write(self, path):
        return "apply_patch", f"*** Begin Patch\n*** Add File: {path}\n+new\n*** End Patch\n"


class Gemini:
    name = "gemini"
    script = MODULES / "@google/gemini-cli/bundle/gemini.js"
    arguments = ("--model", "gemini-2.5-pro", "-p", "Go")

    def prepare(self, desk, url):
        desk.env.update(GOOGLE_GEMINI_BASE_URL=url, GEMINI_API_KEY="fake", GEMINI_CLI_NO_RELAUNCH="true")
        settings = {
            "general": {"enableAutoUpdate": False},
            "privacy": {"usageStatisticsEnabled": False},
            "security": {"auth": {"selectedType": "gemini-api-key"}},
            "telemetry": {"enabled": False},
        }
        desk.write(".gemini/settings.json", json.dumps(settings, indent=2))
        desk.write(".gemini/trustedFolders.json", json.dumps({str(desk.app): "TRUST_FOLDER"}))

    def shell(self, line):
        return "run_shell_command", {"command": line}

    def write(self, path):
        return "write_file", {"file_path": str(path), "content": "new\n"}
