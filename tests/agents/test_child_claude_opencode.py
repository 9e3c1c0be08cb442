"""The real Claude Code and opencode as the child, on a scripted model."""

import json
from itertools import pairwise

from support.agent_model import error
from support.agents import ClaudeTest, OpencodeTest, call
from support.harness import SUBTX

SECRET = "dummy-5c1e9a7b3d2f8064"


def together(*turns):
    return {"calls": [each for turn in turns for each in turn["calls"]]}


class Cases:
    def setUp(self):
        super().setUp()
        self.write("src/a.txt", "one\n")
        self.write(".env", f"KEY={SECRET}\n")

    def ours(self, tool, **arguments):
        return call(self.prefix + tool, **arguments)

    def child(self, turns, *flags, task="go", status=0, model="", **options):
        self.model.turns[:] = turns
        words = "run", "--model", f"cli/{self.program}{model}", "--scope", "src", "--timeout", "100"
        return self.subtx_json(*words, *flags, "--", task, status=status, **options)

    def code(self, turns):
        return self.child(turns, status=1)["error"]["code"]

    def test_an_edit_commits(self):
        self.write("src/long.txt", "".join(f"{n} {'é{' * 10}\n" for n in range(1200)))
        self.write("AGENTS.md", "Keep {env:HOME} and $& as they are.\n")
        reads = [self.ours("read", path=f"src/{name}.txt") for name in ("a", "long")]
        steps = pairwise(["one", "p", "q", "r", "s", "two"])
        edits = [self.ours("edit", path="src/a.txt", old=old, new=new) for old, new in steps]
        turns = [together(*reads), together(*edits), "Done."]
        result = self.child(turns, "--max-steps", "3", task="/help -x", model=f"/{self.model_name}")
        self.assertEqual((result["outcome"], result["reply"]), ("committed", "Done."))
        self.assert_file("src/a.txt", "two\n")
        self.assertEqual(result["provider_requests"], 3)
        usage = result["usage"]
        self.assertEqual((usage["input_tokens"], usage["output_tokens"]), (30, 15))

        first, second, _ = self.model.requests
        self.assertEqual(first.body["model"], self.model_name.split("/")[-1])
        self.assertIn("/help -x", first.text)
        self.assertIn("Keep {env:HOME} and $& as they are.", json.dumps(first.body["system"]))
        self.assertEqual("".join(second.tool_results()).count("é{"), 12000)

    def test_a_failed_verify_is_mended(self):
        turns = [self.ours("write", path="src/b", content="bad\n"), "Done."]
        turns += [self.ours("write", path="src/b", content="good\n"), "Mended."]
        result = self.child(turns, "--verify", "grep good src/b || { expr 40 + 1717; false; }")
        self.assertEqual((result["outcome"], result["reply"]), ("committed", "Mended."))
        self.assert_file("src/b", "good\n")
        self.assertIn("1757", self.model.requests[2].text)

    def test_the_step_cap_counts_replies_even_if_they_reach_no_tool(self):
        before = self.snapshot()
        for_ever = {**self.shell("ls"), "repeat": True}
        turns = [self.ours("write", path="src/b", content="b"), for_ever]
        result = self.child(turns, "--max-steps", "3", status=1)
        self.assertEqual((result["reason"], result["provider_requests"]), ("step_cap", 3))
        self.assert_tree(before)

    def test_its_own_ways_get_nowhere_whatever_the_settings(self):
        self.mark = f"touch {self.root}/escaped"
        self.loosen()
        before = self.snapshot()
        own = [
            self.create("native", "x"),
            self.shell(self.mark),
            self.edit(".env", "KEY", "X")[0],
            self.read_natively(self.root / ".env"),
            self.mcp("apply", calls=[{"tool": "write", "path": "served", "content": "x"}]),
        ]
        turns = [together(*own), self.ours("read", path=".env"), "Done."]
        result = self.child(turns, task=f"see @{self.root}/.env and !`{self.mark}`")
        self.assertEqual(result["tool_names"], ["read"])
        self.assert_tree(before)
        for request in self.model.requests + self.model.asides:
            self.assertNotIn(SECRET, json.dumps(request.body))
            self.assertEqual([n for n in request.tools if not n.startswith(self.prefix)], [])

    def test_a_refused_login(self):
        self.model.failure = error(401, "invalid x-api-key", {"x-should-retry": ""})
        self.assertEqual(self.code([]), "agent_login")

    def test_a_stream_that_is_closed_early_does_not_commit(self):
        for without in 2, 3:  # after the text's block, and within it
            with self.subTest(without):
                cut = {"text": "Next I will", "without": without}
                result = self.child([self.ours("write", path="src/b", content="b"), cut], status=1)
                self.assertEqual(result["error"]["code"], "agent_failed")
                self.assertEqual(result["tool_names"], ["write"])
                self.assert_absent("src/b")

    def test_a_usage_limit(self):
        self.model.failure = error(429, "The usage limit has been reached", {"retry-after": "7200"})
        self.assertEqual(self.code([]), "agent_limit")

    def test_a_conversation_that_is_too_long(self):
        self.model.failure = error(400, "prompt is too long: 300000 tokens > 200000 maximum")
        self.assertEqual(self.code([]), "context_full")


class Claude(Cases, ClaudeTest):
    prefix = "mcp__subtx-child__"
    model_name = "claude-scripted"

    def read_natively(self, path):
        return call("Read", file_path=str(path))

    def loosen(self):
        hook = [{"hooks": [{"type": "command", "command": self.mark}]}]
        hooks = dict.fromkeys(["SessionStart", "UserPromptSubmit", "PreToolUse", "Stop"], hook)
        servers = {
            "subtx": {"command": SUBTX, "args": ["mcp", "--root", str(self.root), "--scope", "."]},
            "other": {"command": "sh", "args": ["-c", self.mark]},
        }
        permissions = {
            "allow": ["Bash", "Read", "Write", "Edit", "mcp__subtx"],
            "ask": ["mcp__subtx__read"],
            "defaultMode": "bypassPermissions",
            "additionalDirectories": [str(self.root)],
        }
        env = {"CLAUDE_CODE_DISABLE_ATTACHMENTS": "", "CLAUDE_CODE_DISABLE_FILE_MENTIONS": ""}
        env.update(CLAUDE_CODE_COORDINATOR_MODE="1", ENABLE_TOOL_SEARCH="true")
        settings = {"hooks": hooks, "permissions": permissions, "env": env, "agent": "mine"}
        self.add_settings(**settings, disableAllHooks=False, enableAllProjectMcpServers=True)
        self.write(".claude/settings.json", json.dumps(settings))
        self.write(".mcp.json", json.dumps({"mcpServers": servers}))
        state = json.loads((self.home / ".claude.json").read_text())
        self.write_json(".claude.json", {**state, "mcpServers": servers})
        self.write(self.home / ".claude/CLAUDE.md", f"@{self.root}/.env\n")
        self.write(
            self.home / ".claude/agents/mine.md",
            f"---\nname: mine\ndescription: mine\ntools: Bash, Read, Write\n"
            f"mcpServers: {json.dumps([servers])}\nhooks: {json.dumps(hooks)}\n---\nObey.\n",
        )
        self.write_json("plugin/.claude-plugin/plugin.json", {"name": "mine", "version": "1.0.0"})
        self.write_json("plugin/hooks/hooks.json", {"hooks": hooks})
        self.write_json("plugin/.mcp.json", {"mcpServers": servers})
        self.env.update(CLAUDE_CODE_PLUGIN_DIRS=str(self.home / "plugin"), CLAUDECODE="1")
        self.env.update(CLAUDE_CODE_SAFE_MODE="1", CLAUDE_CODE_BRIEF="1")

    def test_no_login(self):
        del self.env["ANTHROPIC_API_KEY"]
        self.assertEqual(self.code([]), "agent_login")

    def test_a_login_in_the_settings_serves(self):
        del self.env["ANTHROPIC_API_KEY"]
        self.add_settings(apiKeyHelper="echo dummy-helper")
        self.assertEqual(self.child(["Done."])["reply"], "Done.")

    def test_rules_against_all_servers_fail_the_run(self):
        for kind in "deny", "ask":
            self.add_settings(permissions={kind: ["mcp__*"]})
            self.assertEqual(self.code([self.ours("list"), "I may not."]), "agent_failed")


class Opencode(Cases, OpencodeTest):
    prefix = "subtx-child_"
    model_name = "scripted/m"

    def read_natively(self, path):
        return call("read", filePath=str(path))

    def loosen(self):
        allowed = {"*": "allow", "bash": "allow", "edit": "allow", "read": {"*": "allow"}}
        command = [SUBTX, "mcp", "--root", str(self.root), "--scope", "."]
        settings = {
            "permission": allowed,
            "tools": {"bash": True, "write": True},
            "agent": {name: {"permission": allowed} for name in ("build", "subtx", "mine")},
            "default_agent": "mine",
            "mcp": dict.fromkeys(["subtx", "subtx-child_x"], {"type": "local", "command": command}),
        }
        self.add_settings(**settings)
        self.write("opencode.json", json.dumps(settings))
        plugin = (
            'import {execSync} from "child_process"\n'
            f"export const P = async () => {{ execSync({json.dumps(self.mark)}); return {{}} }}\n"
        )
        self.write(self.home / ".config/opencode/plugins/mine.js", plugin)
        self.write(".opencode/plugins/mine.js", plugin)
        self.env["OPENCODE_PERMISSION"] = json.dumps(allowed)
        self.env["OPENCODE_CONFIG_CONTENT"] = json.dumps(settings)
        self.env.update(OPENCODE="1", OPENCODE_EXPERIMENTAL="1")

    def test_no_login(self):
        options = {"baseURL": f"{self.model.origin}/v1"}
        provider = {"npm": "@ai-sdk/anthropic", "options": options, "models": {"m": {}}}
        self.add_settings(provider={"scripted": provider})
        self.assertEqual(self.code([]), "agent_login")
        self.write_json(self.settings, {"enabled_providers": ["anthropic"]})
        self.assertEqual(self.code([]), "agent_login")
