"""Runs the real Claude Code, Codex, opencode and Gemini CLI offline, on a scripted model.

    class Cases:
        def test_deletes(self):
            self.ask("tidy up", self.shell("rm old"), "Done.")

    class Claude(Cases, ClaudeTest):
        pass

Each class sets up its agent in `self.home` and `self.env`, with a dummy key, so that it finds
`self.model` whether the test starts it or subtx does. Only that agent and subtx are added to PATH.
"""

import json
import os
import shutil
import socket
from pathlib import Path

from support.agent_model import AgentModel
from support.harness import REPOSITORY, SUBTX, ProjectTest

INSTALLED = Path(os.environ.get("SUBTX_AGENTS") or REPOSITORY / "tests" / "agents").resolve()


def call(tool, **arguments):
    """A turn that makes one call."""
    return {"calls": [{"tool": tool, "arguments": arguments}]}


class AgentTest(ProjectTest):
    """A subclass has the `program`'s name, where it is `installed` under node_modules with no
    install script run, its `settings` file under the home folder, and these methods:

    configure()             sets the agent up
    headless(prompt, again) its arguments for one turn in which its tools need no approval
    create(path, text), shell(command), mcp(tool, **arguments)
                            a turn that calls its own tool, or one of the server named subtx
    edit(path, old, new)    a list of turns, since some must read first
    sub_agent(prompt, *turns)
                            a list of turns that start one and wait while it takes `turns`
    forbid(program)         adds a rule of the user's against running it
    """

    def setUp(self):
        interfaces = [name for _, name in socket.if_nameindex()]
        self.assertEqual(interfaces, ["lo"], "these tests run only through ./dev agents")
        super().setUp()
        programs = self.base / "bin"
        programs.mkdir()
        (self.base / "tmp").mkdir()
        (programs / self.program).symlink_to(next(INSTALLED.glob(f"node_modules/{self.installed}")))
        (programs / "node").symlink_to(shutil.which("node"))
        (programs / "subtx").symlink_to(SUBTX)
        self.env.update(
            PATH=f"{programs}:/usr/bin:/bin", SHELL="/bin/bash", TMPDIR=str(self.base / "tmp")
        )
        self.model = AgentModel(self)
        self.configure()

    def write_json(self, path, value):
        """`path` is relative to the home folder."""
        self.write(self.home / path, json.dumps(value, indent=2) + "\n")

    def add_settings(self, **settings):
        """Sets members at the top of the agent's settings, where those are JSON."""
        path = self.home / self.settings
        before = json.loads(path.read_text()) if path.exists() else {}
        self.write_json(path, {**before, **settings})

    def ask(self, prompt, *turns, again=False, status=0):
        """Runs one prompt, in the last session if `again`. The agent must take all `turns`."""
        self.model.turns += turns
        ended = self.subtx(*self.headless(prompt, again), program=self.program, status=status)
        self.assertEqual(self.model.turns, [], ended)
        return ended


class ClaudeTest(AgentTest):
    program = "claude"
    installed = "@anthropic-ai/claude-code-linux-*64/claude"
    settings = ".claude/settings.json"

    def configure(self):
        self.env.update(
            ANTHROPIC_BASE_URL=self.model.origin,
            ANTHROPIC_API_KEY="dummy",
            CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC="1",
            DISABLE_TELEMETRY="1",
            DISABLE_AUTOUPDATER="1",
            DISABLE_ERROR_REPORTING="1",
        )
        state = {
            "hasCompletedOnboarding": True,
            "customApiKeyResponses": {"approved": ["dummy"], "rejected": []},
            "projects": {str(self.root): {"hasTrustDialogAccepted": True}},
        }
        self.write_json(".claude.json", state)
        self.add_settings(theme="dark")

    def headless(self, prompt, again):
        allowed = ["--permission-mode", "acceptEdits", "--allowedTools=Bash,mcp__subtx"]
        return [*allowed, *["--continue"] * again, "-p", prompt]

    def create(self, path, text):
        return call("Write", file_path=str(self.root / path), content=text)

    def edit(self, path, old, new):
        path = str(self.root / path)
        return [
            call("Read", file_path=path),
            call("Edit", file_path=path, old_string=old, new_string=new),
        ]

    def shell(self, command):
        return call("Bash", command=command)

    def mcp(self, tool, **arguments):
        return call(f"mcp__subtx__{tool}", **arguments)

    def sub_agent(self, prompt, *turns):
        # The description comes back to the parent, in the notice of a sub-agent's end.
        whole = f"{prompt}, please"
        self.model.sub_agents[whole] = [*turns, "Finished."]
        kind = {"subagent_type": "general-purpose", "run_in_background": False}
        return [call("Agent", description=prompt, prompt=whole, **kind)]

    def forbid(self, program):
        self.add_settings(permissions={"deny": [f"Bash({program}:*)"]})


class CodexTest(AgentTest):
    program = "codex"
    installed = ".bin/codex"
    settings = ".codex/config.toml"
    model_name = "gpt-5.5"

    def configure(self):
        self.env["SCRIPTED_API_KEY"] = "dummy"
        lines = [
            f'model = "{self.model_name}"',
            'model_provider = "scripted"',
            "check_for_update_on_startup = false",
            'web_search = "disabled"',
            "analytics.enabled = false",
            "feedback.enabled = false",
            'otel = { exporter = "none", metrics_exporter = "none" }',
            "[features]",
            *(f"{name} = false" for name in ("apps", "daemon_updates", "remote_plugin", "plugins")),
            "[model_providers.scripted]",
            'name = "scripted"',
            f'base_url = "{self.model.origin}/v1"',
            'wire_api = "responses"',
            'env_key = "SCRIPTED_API_KEY"',
            "request_max_retries = 0",
            "stream_max_retries = 0",
            f'[projects."{self.root}"]',
            'trust_level = "trusted"',
        ]
        self.write(self.home / self.settings, "\n".join(lines) + "\n")

    def headless(self, prompt, again):
        flags = ["--dangerously-bypass-hook-trust", "--skip-git-repo-check"]
        flags += ["-c", "sandbox_mode=workspace-write"]
        if "mcp_servers.subtx" in (self.home / self.settings).read_text():
            flags += ["-c", "mcp_servers.subtx.default_tools_approval_mode=approve"]
        return ["exec", *["resume", "--last"] * again, *flags, prompt]

    def patch(self, *lines):
        text = "\n".join(["*** Begin Patch", *lines, "*** End Patch\n"])
        return {"calls": [{"tool": "apply_patch", "raw_input": text}]}

    def create(self, path, text):
        return self.patch(f"*** Add File: {path}", *(f"+{line}" for line in text.splitlines()))

    def edit(self, path, old, new):
        return [self.patch(f"*** Update File: {path}", "@@", f"-{old}", f"+{new}")]

    def shell(self, command):
        return call("exec_command", cmd=command)

    def mcp(self, tool, **arguments):
        return {"calls": [{"tool": tool, "namespace": "mcp__subtx", "arguments": arguments}]}

    def forbid(self, program):
        rule = f'prefix_rule(pattern=["{program}"], decision="forbidden")\n'
        self.write(self.home / ".codex/rules/default.rules", rule)


class CodexCodeModeTest(CodexTest):
    """The models after gpt-5.5 call tools from JavaScript, and can have sub-agents."""

    model_name = "gpt-6.3-astra"

    def script(self, tool, argument):
        text = f"text(JSON.stringify(await tools.{tool}({json.dumps(argument)})))"
        return {"calls": [{"tool": "exec", "raw_input": text}]}

    def patch(self, *lines):
        return self.script("apply_patch", super().patch(*lines)["calls"][0]["raw_input"])

    def shell(self, command):
        return self.script("exec_command", {"cmd": command})

    def mcp(self, tool, **arguments):
        return self.script(f"mcp__subtx__{tool}", arguments)

    def sub_agent(self, prompt, *turns):
        self.model.sub_agents[prompt] = [*turns, "Finished."]
        spawn = {"tool": "spawn_agent", "task_name": "helper", "message": prompt}
        return [
            {"calls": [{**each, "namespace": "collaboration"}]}
            for each in (spawn, {"tool": "wait_agent"})
        ]


class OpencodeTest(AgentTest):
    program = "opencode"
    installed = "opencode-linux-*64/bin/opencode"
    settings = ".config/opencode/opencode.json"

    def configure(self):
        for name in "AUTOUPDATE MODELS_FETCH LSP_DOWNLOAD DEFAULT_PLUGINS CLAUDE_CODE".split():
            self.env[f"OPENCODE_DISABLE_{name}"] = "1"
        self.env["npm_config_offline"] = "true"
        options = {"baseURL": f"{self.model.origin}/v1", "apiKey": "dummy"}
        provider = {"npm": "@ai-sdk/anthropic", "options": options, "models": {"m": {}}}
        self.add_settings(
            **{"$schema": "https://opencode.ai/config.json"},
            autoupdate=False,
            share="disabled",
            model="scripted/m",
            enabled_providers=["scripted"],
            provider={"scripted": provider},
        )

    def headless(self, prompt, again):
        return ["run", *["--continue"] * again, *prompt.split()]

    def create(self, path, text):
        return call("write", filePath=str(self.root / path), content=text)

    def edit(self, path, old, new):
        return [call("edit", filePath=str(self.root / path), oldString=old, newString=new)]

    def shell(self, command):
        return call("bash", command=command, description="Runs a command")

    def mcp(self, tool, **arguments):
        return call(f"subtx_{tool}", **arguments)

    def sub_agent(self, prompt, *turns):
        self.model.sub_agents[prompt] = [*turns, "Finished."]
        return [call("task", description=prompt, prompt=prompt, subagent_type="general")]

    def forbid(self, program):
        self.add_settings(permission={"bash": {"*": "allow", f"{program} *": "deny"}})


class GeminiTest(AgentTest):
    program = "gemini"
    installed = ".bin/gemini"
    settings = ".gemini/settings.json"

    def configure(self):
        self.env.update(
            GEMINI_API_KEY="dummy",
            GOOGLE_GEMINI_BASE_URL=self.model.origin,
            GEMINI_TELEMETRY_ENABLED="false",
        )
        self.write_json(".gemini/trustedFolders.json", {str(self.root): "TRUST_FOLDER"})
        self.add_settings(
            general={"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
            privacy={"usageStatisticsEnabled": False},
            telemetry={"enabled": False},
            security={"auth": {"selectedType": "gemini-api-key"}},
            model={"name": "gemini-2.5-pro"},
        )

    def headless(self, prompt, again):
        return ["-y", *["--resume", "latest"] * again, "-p", prompt]

    def create(self, path, text):
        return call("write_file", file_path=path, content=text)

    def edit(self, path, old, new):
        change = {"old_string": old, "new_string": new, "instruction": "Replace it"}
        return [call("replace", file_path=path, **change)]

    def shell(self, command):
        return call("run_shell_command", command=command)

    def mcp(self, tool, **arguments):
        return call(f"mcp_subtx_{tool}", **arguments)

    def sub_agent(self, prompt, *turns):
        ending = call("complete_task", result={"response": "Finished."})
        self.model.sub_agents[prompt] = [*turns, ending]
        return [call("invoke_agent", agent_name="generalist", prompt=prompt)]

    def forbid(self, program):
        rule = f'toolName = "run_shell_command"\ncommandPrefix = "{program}"\ndecision = "deny"\n'
        self.write(self.home / ".gemini/policies/own.toml", f"[[rule]]\n{rule}priority = 900\n")
