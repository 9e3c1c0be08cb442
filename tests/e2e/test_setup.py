"""`subtx setup` on settings as people keep them, the opencode plugin, and doctor's agents."""

import json
import os
import shutil
import unittest

from support.harness import SUBTX, ProjectTest, snapshot, wait_until

AGENTS = ["claude", "codex", "opencode", "gemini"]
SECRET = "dummy-secret-0123456789"

KEPT = {
    ".claude/settings.json": '\ufeff{\r\n\t"hooks": {\r\n\t\t"Stop": [],\r\n\t\t"PreToolUse": [\r\n'
    '\t\t\t{"hooks": [{"type": "command", "command": "mine"}]}\r\n\t\t]\r\n\t}\r\n}',
    ".claude.json": f'{{"primaryApiKey":"{SECRET}","cut":"\\ud83d","n":1.50,"mcpServers":{{}}}}',
    ".codex/hooks.json": "",
    ".codex/config.toml": 'note = """\n[mcp_servers.subtx]\n"""\n[model_providers.own]\n'
    'env_key = "OWN_KEY" # no line break follows',
    ".config/opencode/opencode.jsonc": '// mine\n{\n    "model": "a//b", /* too */\n}\n',
    ".gemini/settings.json": '{\n  "ui": {} // mine\n}\n',
}


class SetupTest(ProjectTest):
    def setUp(self):
        super().setUp()
        self.bin = self.base / "bin"
        self.bin.mkdir()
        self.env["PATH"] = str(self.bin)

    def put(self, name, text):
        path = self.home / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text.encode())
        return path

    def load(self, name):
        return json.loads((self.home / name).read_bytes())

    def setup(self, *arguments, **options):
        """Each change as (action, part)."""
        agents = self.subtx_json("setup", *arguments, **options)["agents"]
        return [(each["action"], each["part"]) for agent in agents for each in agent["changes"]]

    def link_subtx(self, folder):
        """Puts subtx on PATH in another place, and returns the variable."""
        (self.base / folder).mkdir()
        (self.base / folder / "subtx").symlink_to(SUBTX)
        return {"PATH": str(self.base / folder)}


class Changing(SetupTest):
    def test_an_empty_home_is_left_empty_again(self):
        self.assertEqual(len(self.setup(*AGENTS)), 12)
        self.assertEqual(
            self.load(".claude.json")["mcpServers"]["subtx"]["args"],
            ["mcp", "--default-model", "cli/claude"],
        )
        [group] = self.load(".gemini/settings.json")["hooks"]["BeforeTool"]
        self.assertGreaterEqual(group["hooks"][0]["timeout"], 1000)
        self.assertIn("name: subtx", (self.home / ".codex/skills/subtx/SKILL.md").read_text())
        self.assertEqual(len(self.setup("--remove")), 12)
        self.assertEqual(snapshot(self.home), {})

    def test_settings_keep_every_byte_and_none_is_printed(self):
        for name, text in KEPT.items():
            self.put(name, text).chmod(0o640)
        (self.home / ".gemini/settings.json").rename(self.home / "dotfile")
        (self.home / ".gemini/settings.json").symlink_to("../dotfile")
        before = snapshot(self.home)
        self.assertIn("would add hooks", self.subtx("setup", "--dry-run").stdout)
        self.assertEqual(snapshot(self.home), before)

        done = self.subtx("setup")
        self.assertNotIn(SECRET, done.stdout + done.stderr)
        self.assertIn("approve the hooks", done.stdout)
        after = snapshot(self.home)
        for name, text in KEPT.items():
            now = (self.home / name).read_bytes().decode()
            self.assertIn(SUBTX, now)
            rest = iter(now)
            self.assertTrue(all(character in rest for character in text), name)
            self.assertEqual(after[name][:3], before[name][:3])
        self.assertNotRegex((self.home / ".claude/settings.json").read_bytes(), rb"[^\r]\n|\n ")
        self.assertIn('"OWN_KEY","SSL', (self.home / ".codex/config.toml").read_text())

        self.assertEqual(self.setup(), [])
        self.assertEqual(snapshot(self.home), after)
        self.setup("--remove")
        self.assertEqual(snapshot(self.home), before)

    def test_variables_move_the_folders_and_a_program_on_path_counts(self):
        for name in AGENTS:
            (self.bin / name).symlink_to("/bin/false")
        names = ["CLAUDE_CONFIG_DIR", "CODEX_HOME", "XDG_CONFIG_HOME", "GEMINI_CLI_HOME"]
        env = {name: f"{self.root}/{index}/" for index, name in enumerate(names)}
        self.setup(env=env)
        for path in ("0/.claude.json", "1/hooks.json", "2/opencode/plugins", "3/.gemini/skills"):
            self.assertIn(path, self.snapshot())
        self.assertEqual(snapshot(self.home), {})
        self.setup("--remove", env=env)
        self.assertEqual(self.snapshot(), {})

    def test_with_no_agent_it_says_what_it_looked_for(self):
        self.assertIn(f"`codex` or {self.home}/.codex", self.subtx("setup", status=2).stderr)
        self.assertIn("not `vim`", self.subtx("setup", "claude", "vim", status=2).stderr)
        self.assertEqual(snapshot(self.home), {})

    def test_a_moved_program_is_updated_in_place_and_any_path_stays_text(self):
        self.setup(*AGENTS)
        env = self.link_subtx("it's $HOME `x` {env} \"é\\")
        changes = self.setup(env=env)
        self.assertEqual(sorted(changes), [("update", "hooks")] * 4 + [("update", "server")] * 4)
        server = self.load(".gemini/settings.json")["mcpServers"]["subtx"]
        self.assertNotRegex(" ".join(server["args"]), r"\$HOME|\{env")
        ping = '{"jsonrpc": "2.0", "id": 7, "method": "ping"}\n'
        answer = self.subtx(*server["args"], program=server["command"], input=ping).stdout
        self.assertEqual(json.loads(answer)["id"], 7)

        # With subtx gone, the hook must still not block the agent.
        [group] = self.load(".gemini/settings.json")["hooks"]["BeforeTool"]
        os.unlink(env["PATH"] + "/subtx")
        gone = self.subtx("-c", group["hooks"][0]["command"], program="/bin/sh")
        self.assertIn(env["PATH"] + "/subtx", gone.stderr)
        self.setup("--remove")
        self.assertEqual(snapshot(self.home), {})

    def test_entries_made_by_hand_are_neither_doubled_nor_removed(self):
        hook = {"hooks": [{"type": "command", "command": "subtx hook claude"}]}
        self.put(".claude/settings.json", json.dumps({"hooks": {"Stop": [hook]}}))
        self.put(".claude.json", '{"mcpServers": {"tx": {"command": "subtx", "args": ["mcp"]}}}')
        self.put(".claude/skills/subtx/SKILL.md", "mine")
        self.put(".codex/config.toml", 'mcp_servers = {"subtx" = {command = "wrapper"}}\n')
        self.put(".config/opencode/opencode.jsonc", "{}")
        self.put(".config/opencode/opencode.json", '{"mcp": {"subtx": {"enabled": false}}}')
        before = snapshot(self.home)
        changes = self.setup()
        self.assertEqual(changes.count(("keep", "server")), 3)
        self.assertNotIn(("add", "server"), changes)
        self.assertEqual(self.load(".claude/settings.json")["hooks"]["Stop"], [hook])
        self.setup("--remove")
        self.assertEqual(snapshot(self.home), before)

    def test_removing_keeps_what_was_added_or_edited_since(self):
        self.setup("claude", "codex")
        settings = self.load(".claude/settings.json")
        mine = {"type": "command", "command": "mine"}
        settings["hooks"]["Stop"][0]["hooks"].append(mine)
        [edited] = settings["hooks"]["PreToolUse"]
        edited["matcher"] = "Edit"
        self.put(".claude/settings.json", json.dumps({**settings, "a": 1}, sort_keys=True))
        skill = self.put(".claude/skills/subtx/SKILL.md", "edited")
        config = self.home / ".codex/config.toml"
        table = config.read_text() + '\n[mcp_servers.subtx.env]\nA = "b"\n'
        config.write_text(table)

        self.setup("--remove")
        hooks = {"PreToolUse": [edited], "Stop": [{"hooks": [mine]}]}
        self.assertEqual(self.load(".claude/settings.json"), {"a": 1, "hooks": hooks})
        self.assertEqual((skill.read_text(), config.read_text()), ("edited", table))

    def test_a_file_that_cannot_be_changed_is_named_and_the_rest_is_done(self):
        bad = [
            self.put(".claude/settings.json", f'{{"key": "{SECRET}" "a": 1}}'),
            self.put(".codex/hooks.json", '{"hooks": []}'),
            self.put(".codex/config.toml", f"a = 1\nkey = {SECRET}\n"),
            self.put(".config/opencode/opencode.json", "{}"),
        ]
        bad[-1].chmod(0o444)
        (self.home / ".gemini").mkdir()
        before = [path.read_bytes() for path in bad]
        done = self.subtx("setup", status=2)
        self.assertEqual([path.read_bytes() for path in bad], before)
        for path, cause in zip(bad, ["line 1", "not an array", "line 2", "read-only"]):
            self.assertRegex(done.stderr, f"left {path} alone: .*{cause}")
        self.assertNotIn(SECRET, done.stdout + done.stderr)
        self.assertIn("hooks", self.load(".gemini/settings.json"))

    def test_a_write_under_the_agents_lock_survives(self):
        self.put(".claude.json", "{}")
        (self.home / ".claude.json.lock").mkdir()
        running = self.start("setup", "claude")
        wait_until((self.home / ".claude/settings.json").exists)
        self.put("next", json.dumps({**self.load(".claude.json"), "count": 1}))
        (self.home / "next").replace(self.home / ".claude.json")
        (self.home / ".claude.json.lock").rmdir()
        self.finish(running)
        self.assertEqual(sorted(self.load(".claude.json")), ["count", "mcpServers"])
        self.assertEqual(sorted(os.listdir(self.home)), [".claude", ".claude.json"])


class Working(SetupTest):
    def finding(self, name):
        checks = {check["name"]: check for check in self.subtx_json("doctor")["checks"]}
        return checks.get(name)

    def test_doctor_follows_an_agent_from_absent_to_heard(self):
        self.assertIsNone(self.finding("claude"))
        self.put(".claude/settings.json", "{}")
        self.assertEqual(self.finding("claude")["message"], "installed, but not set up")
        self.setup("claude", "codex")
        self.assertEqual(self.finding("claude")["status"], "warning")
        self.assertIn("no event has arrived", self.finding("claude")["message"])
        self.assertIn("approve the hooks", self.finding("codex")["advice"])

        settings = self.load(".claude/settings.json")
        command = settings["hooks"]["Stop"][0]["hooks"][0]["command"]
        event = {"hook_event_name": "Stop", "session_id": "s", "cwd": str(self.root)}
        self.subtx("-c", command, program="/bin/sh", input=json.dumps(event))
        self.assertEqual(self.finding("claude")["status"], "ok")
        self.assertIn("the last event came", self.finding("claude")["message"])
        self.subtx("-c", command, program="/bin/sh", input="{")
        self.assertEqual(self.finding("claude")["status"], "warning")
        self.assertIn("The last failure", self.finding("claude")["advice"])

        self.put(".claude/settings.json", "// mine\n" + json.dumps(settings))
        self.assertIn("no comment", self.finding("claude")["advice"])
        self.put(".codex/hooks.json", "\ufeff" + json.dumps(self.load(".codex/hooks.json")))
        self.assertIn("no byte-order mark", self.finding("codex")["advice"])
        self.put(".claude/settings.json", json.dumps({**settings, "disableAllHooks": True}))
        self.assertIn("disableAllHooks", self.finding("claude")["advice"])
        self.assertIn("disableAllHooks", self.subtx("setup").stdout)

    def test_a_configured_model_wins_over_the_default(self):
        def delegate():
            arguments = {"instruction": "look", "scope": {}}
            call = {"jsonrpc": "2.0", "id": 1, "method": "tools/call"}
            call["params"] = {"name": "delegate", "arguments": arguments}
            server = self.start("mcp", "--default-model", "cli/claude", stdin=-1)
            server.stdin.write(json.dumps(call).encode() + b"\n")
            server.stdin.flush()
            return json.loads(server.stdout.readline())["result"]["content"][0]["text"]

        self.assertIn("claude", delegate())
        self.put(".config/subtx/config.json", '{"model": "anthropic/m"}')
        self.assertIn("ANTHROPIC_API_KEY", delegate())

    @unittest.skipUnless(shutil.which("node"), "needs node")
    def test_the_plugin_reports_calls_and_neither_throws_nor_changes_them(self):
        env = self.link_subtx("linked")
        self.setup("opencode", env=env)
        shutil.copy(self.home / ".config/opencode/plugins/subtx.js", self.root / "plugin.mjs")
        script = """
            const hooks = await (await import("./plugin.mjs")).Subtx({directory: "/p"});
            const call = {args: {command: "x".repeat(200000)}};
            const message = {parts: [{id: "prt_1", messageID: "m", type: "text", text: "hi"}]};
            for (const hook of Object.values(hooks)) await hook();
            await hooks["chat.message"]({sessionID: "s"}, message);
            for (const tool of ["bash", "read"]) await hooks["tool.execute.before"]({tool}, call);
            for (const status of ["running", "error"]) await hooks.event({event: {
                type: "message.part.updated",
                properties: {part: {tool: "edit", state: {status}}}}});
            console.log(call.args.command.length, message.parts.map((part) => part.text).join());
        """

        def drive():
            node = shutil.which("node")
            return self.subtx("--input-type=module", "-e", script, program=node).stdout

        program = self.base / "linked/subtx"
        program.unlink()
        self.assertEqual(drive(), "200000 hi\n")
        program.write_text("""#!/bin/sh\n(/bin/cat; echo) >>log; echo '{"context": "undone"}'""")
        program.chmod(0o755)
        self.assertEqual(drive(), "200000 hi,undone\n")
        self.assertEqual(
            [json.loads(line)["hook_event_name"] for line in self.read("log").splitlines()],
            ["chat.message", "tool.execute.before", "event:message.part.updated"],
        )
