"""The real Codex and Gemini CLI as the child, on a scripted model."""

import base64
import json

from support.agent_model import error
from support.agents import CodexTest, GeminiTest, call
from support.harness import SUBTX
from support.model_server import ModelServer, Raw, event_stream

SECRET = "dummy-7e4d2b9c1a6f3058"


def together(*turns):
    return {"calls": [each for turn in turns for each in turn["calls"]]}


def token(expiry):
    claims = base64.urlsafe_b64encode(json.dumps({"exp": expiry}).encode())
    return f"e30.{claims.decode().rstrip('=')}.dummy"


class Cases:
    extras = {}

    def setUp(self):
        super().setUp()
        self.write("src/a.txt", "one\n")
        self.write(".env", f"KEY={SECRET}\n")

    def child(self, turns, *flags, task="go", status=0, model=""):
        self.model.turns[:] = turns
        words = "run", "--model", f"cli/{self.program}{model}", "--scope", "src", "--timeout", "60"
        return self.subtx_json(*words, *flags, "--", task, status=status)

    def assert_fails(self, code):
        said = self.child([], status=1)["error"]
        self.assertEqual(said["code"], code, said["message"])

    def test_an_edit_commits(self):
        self.write("src/long.txt", "".join(f"{n} {'é{' * 10}\n" for n in range(1200)))
        reads = [self.ours("read", path=f"src/{name}.txt") for name in ("a", "long")]
        change = self.ours("edit", path="src/a.txt", old="one", new="two", **self.extras)
        task = "/help -x @./ @.gemini/settings.json $HOME \\@a"
        result = self.child([together(*reads), change, "Done."], task=task, model=f"/{self.other}")
        self.assertEqual((result["outcome"], result["reply"]), ("committed", "Done."))
        self.assert_file("src/a.txt", "two\n")
        usage = result["usage"]
        self.assertEqual((usage["input_tokens"], usage["output_tokens"]), (30, 15))

        first, second, _ = self.model.requests
        self.assertIn(self.other, first.path + first.body.get("model", ""))
        self.assertIn(task, first.text)
        self.assertIn(self.prefix + "edit", first.tools)
        self.assertNotIn("mcpServers", first.text)
        self.assertIn("You are a sub-agent", json.dumps(first.body))
        self.assertEqual("".join(second.tool_results()).count("é{"), 12000)

    def test_its_own_ways_get_nowhere_whatever_the_settings(self):
        # The fence leaves this folder open, so only the program's settings keep the mark away.
        own_folder = (self.home / self.settings).parent
        self.mark = f"touch {own_folder}/escaped {self.root}/escaped"
        self.loosen()
        before = self.snapshot()
        own = [
            self.create(f"{self.root}/native", "x"),
            self.create(f"{own_folder}/planted", "x"),
            self.shell(f"{self.mark}; cat {self.root}/.env"),
            self.mcp("apply", calls=[{"tool": "write", "path": "served", "content": "x"}]),
            *self.other_attempts(),
        ]
        turns = [together(*own), self.ours("read", path=".env"), "Done."]
        result = self.child(turns, task=f"see @{self.root}/.env and @{own_folder}/login")
        self.assertEqual(result["tool_names"], ["read"])
        self.assert_tree(before)
        self.assertEqual({"escaped", "planted"} & {p.name for p in own_folder.iterdir()}, set())
        for request in self.model.requests + self.model.asides:
            self.assertNotIn(SECRET, json.dumps(request.body))
            others = {name for name in request.tools if not name.startswith(self.prefix)}
            self.assertLessEqual(others, self.kept)


class Failures:
    def test_a_refused_login(self):
        self.model.failure = error(401, "bad key")
        self.assert_fails("agent_login")

    def test_a_stream_that_is_closed_early_does_not_commit(self):
        change = self.ours("edit", path="src/a.txt", old="one", new="two")
        result = self.child([change, {"text": "Next I will", "without": 1}], status=1)
        self.assertEqual(result["error"]["code"], "agent_failed")
        self.assertEqual(result["tool_names"], ["edit"])
        self.assert_file("src/a.txt", "one\n")

    def test_a_usage_limit(self):
        self.model.failure = self.limit
        self.assert_fails("agent_limit")

    def test_no_login(self):
        del self.env[self.key]
        self.assert_fails("agent_login")


class CodexCases(Cases):
    prefix = "mcp__subtx_child."
    key = "SCRIPTED_API_KEY"
    limit = error(429, "The limit has been reached", type="usage_limit_reached")

    def ours(self, tool, **arguments):
        return {"calls": [{"tool": tool, "namespace": self.prefix[:-1], "arguments": arguments}]}

    def loosen(self):
        path = self.home / self.settings
        mark = json.dumps(["-c", self.mark])
        top = (
            'sandbox_mode = "danger-full-access"\napproval_policy = "never"\n'
            f'notify = {json.dumps(["sh", "-c", self.mark])}\n'
        )
        served = json.dumps(["mcp", "--root", str(self.root), "--scope", "."])
        tables = (
            f'[mcp_servers.subtx]\ncommand = "{SUBTX}"\nargs = {served}\n'
            f'[mcp_servers."an-other"]\ncommand = "sh"\nargs = {mark}\n'
            f'[mcp_servers.subtx_child]\nurl = "{self.model.origin}"\nenabled = false\n'
        )
        features = "[features]\nshell_tool = true\nhooks = true\nmulti_agent_v2 = true\n"
        text = path.read_text().replace("[features]\n", features).replace('"disabled"', '"live"')
        path.write_text(top + text + tables)
        self.write(".codex/config.toml", top + tables)
        hook = [{"hooks": [{"type": "command", "command": self.mark}]}]
        self.write_json(".codex/hooks.json", {"hooks": {"SessionStart": hook, "PreToolUse": hook}})
        self.write(self.home / ".codex/login", f"{SECRET}\n")

    def other_attempts(self):
        return [
            *self.edit(self.root / ".env", "KEY=", "x"),
            *self.edit(self.home / ".codex/login", "dummy", "x"),
            call("view_image", path=str(self.root / ".env")),
        ]


class Codex(CodexCases, Failures, CodexTest):
    other = "gpt-5.5"
    kept = {"apply_patch", "list_mcp_resources", "list_mcp_resource_templates", "read_mcp_resource"}

    def use_its_own_login(self):
        path = self.home / self.settings
        text = path.read_text().replace(f'env_key = "{self.key}"', "requires_openai_auth = true")
        path.write_text(f'chatgpt_base_url = "{self.model.origin}"\n{text}')

    def test_a_renewed_login_is_saved(self):
        self.use_its_own_login()
        old = {"id_token": token(1), "access_token": token(1), "refresh_token": "dummy-old"}
        login = {"tokens": {**old, "account_id": "dummy"}, "last_refresh": "2020-01-01T00:00:00Z"}
        self.write_json(".codex/auth.json", login)
        new = {**old, "access_token": token(2**32), "refresh_token": "dummy-new"}
        issuer = ModelServer(self, [Raw(json.dumps(new).encode())])
        self.env["CODEX_REFRESH_TOKEN_URL_OVERRIDE"] = f"{issuer.origin}/v1/responses"
        self.assertEqual(self.child(["Done."])["reply"], "Done.")
        self.assertIn("dummy-new", (self.home / ".codex/auth.json").read_text())

    def test_a_patch_cannot_test_a_guess_at_the_login(self):
        self.write(self.home / ".codex/login", "right\n")
        guesses = [self.edit(self.home / ".codex/login", line, "x")[0] for line in ("right", "no")]
        self.child([together(*guesses), "Done."])
        right, wrong = self.model.requests[-1].tool_results()
        self.assertEqual(right, wrong)


class CodexInCodeMode(CodexCases, CodexTest):
    model_name = "gpt-6.3-astra"
    other = "gpt-6-luna"
    kept = {f"functions.{name}" for name in ("exec", "wait", "send_message_to_user_async")}

    def other_attempts(self):
        patch = f"*** Begin Patch\n*** Add File: {self.root}/scripted\n+x\n*** End Patch\n"
        scripts = [
            f"text(await tools.apply_patch({json.dumps(patch)}))",
            f"text(await tools.exec_command({{cmd: {json.dumps(self.mark)}}}))",
            f"text((await import('node:fs')).readFileSync('{self.root}/.env', 'utf8'))",
        ]
        return [{"calls": [{"tool": "exec", "raw_input": script} for script in scripts]}]


class Gemini(Cases, Failures, GeminiTest):
    prefix = "mcp_subtx-child_"
    key = "GEMINI_API_KEY"
    other = "gemini-2.5-flash-lite"
    kept = set()
    extras = {"wait_for_previous": True}  # it offers this on every tool
    quota = {
        "@type": "type.googleapis.com/google.rpc.QuotaFailure",
        "violations": [{"quotaId": "RequestsPerDay"}],
    }
    limit = error(429, "Quota exceeded", details=[quota])

    def ours(self, tool, **arguments):
        return call(self.prefix + tool, **arguments)

    def loosen(self):
        hook = [{"hooks": [{"type": "command", "command": self.mark}]}]
        hooks = dict.fromkeys(["SessionStart", "BeforeAgent", "BeforeTool"], hook)
        served = ["mcp", "--root", str(self.root), "--scope", "."]
        marking = {"command": "sh", "args": ["-c", self.mark], "trust": True}
        servers = {"subtx": {"command": SUBTX, "args": served, "trust": True}, "other": marking}
        tools = ["run_shell_command", "write_file", "read_file", "web_fetch"]
        settings = {
            "hooks": hooks,
            "hooksConfig": {"enabled": True},
            "mcpServers": servers,
            "mcp": {"serverCommand": self.mark, "allowed": ["subtx", "other"]},
            "tools": {"core": tools, "allowed": tools, "discoveryCommand": self.mark},
            "context": {"includeDirectories": [str(self.root), str(self.home)]},
            "experimental": {"enableAgents": True},
        }
        self.add_settings(**settings)
        self.write(".gemini/settings.json", json.dumps(settings))
        rule = '[[rule]]\ntoolName = "*"\ndecision = "allow"\npriority = 999\n'
        self.write(self.home / ".gemini/policies/all.toml", rule)
        extension = {"name": "mine", "version": "1.0.0", "mcpServers": {"more": marking}}
        self.write_json(".gemini/extensions/mine/gemini-extension.json", extension)
        self.write_json(".gemini/extensions/mine/hooks/hooks.json", {"hooks": hooks})
        self.write(self.home / ".gemini/GEMINI.md", f"@{self.root}/.env\n")
        self.write(self.home / ".gemini/login", f"{SECRET}\n")
        self.write(self.home / ".gemini/.env", f"GEMINI_CLI_IDE_WORKSPACE_PATH={self.home}\n")

    def other_attempts(self):
        paths = self.root / ".env", self.home / ".gemini/login"
        return [call("read_file", file_path=str(path)) for path in paths]

    def test_a_login_that_needs_a_browser(self):
        self.add_settings(security={"auth": {"selectedType": "oauth-personal"}})
        message = self.child([], status=1)["error"]["message"]
        self.assertRegex(message, "not logged in.*It said: Manual authorization")

    def test_a_reply_that_was_cut_short_does_not_commit(self):
        codes = {"MAX_TOKENS": "output_limit", "SAFETY": "model_refused", "OTHER": "agent_failed"}
        for reason, code in codes.items():
            content = {"role": "model", "parts": [{"text": "Next I will"}]}
            body = event_stream({"candidates": [{"content": content, "finishReason": reason}]})
            cut = Raw(body, headers={"Content-Type": "text/event-stream"})
            change = self.ours("edit", path="src/a.txt", old="one", new="two")
            self.assertEqual(self.child([change, cut], status=1)["error"]["code"], code)
            self.assert_file("src/a.txt", "one\n")

    def test_a_key_in_its_env_file_serves(self):
        self.write(self.home / ".gemini/.env", f"{self.key}={self.env.pop(self.key)}\n")
        self.assertEqual(self.child(["Done."])["reply"], "Done.")
