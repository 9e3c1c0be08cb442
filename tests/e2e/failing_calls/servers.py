"""The MCP server and the HTTP API."""

import json
import os
import select
import subprocess
import urllib.error
import urllib.request

from failing_calls.workload import CALLS, SECRET, Workload
from support.calls import write
from support.harness import PATIENCE_S
from support.serving import TOKEN, ChatStandIn


class Servers(Workload):
    def converse(self, prepare, calls, *flags):
        """Each call is answered, or the server ends and says why. At most one changes the tree."""

        def run():
            server = self.start("mcp", "--max-wait=5", "--timeout=5", *flags, stdin=subprocess.PIPE,
                                program=self.board.failing)
            said = ""
            known = {}
            hello = {"protocolVersion": "2025-11-25", "capabilities": {}}
            requests = [("initialize", hello), ("tools/list", {})]
            requests += [("tools/call", {"name": name, "arguments": it}) for name, it in calls]
            for number, (method, params) in enumerate(requests):
                text = json.dumps({"jsonrpc": "2.0", "id": number, "method": method,
                                   "params": params}).replace("$ID", known.get("id", "none"))
                reply = self.exchange(server, text)
                said += reply
                result = json.loads(reply or "{}").get("result")
                if result is None or result.get("isError"):
                    self.assertTrue(self.board.struck, reply)
                    break
                known = known or result.get("structuredContent", {})
            ended = self.finish(server, None)
            self.assert_explained(ended.returncode, said + ended.stderr)
            return (None if self.board.struck else ended.returncode), said

        self.sweep_work(prepare, run)

    def exchange(self, server, line):
        try:
            os.write(server.stdin.fileno(), line.encode() + b"\n")
        except BrokenPipeError:
            return ""
        self.assertTrue(select.select([server.stdout], [], [], PATIENCE_S)[0], f"no reply: {line}")
        return server.stdout.readline().decode()

    def test_mcp_with_an_open_transaction(self):
        self.converse(self.files, [
            ("begin", {"scope": {"all": ["."]}}), ("apply", {"id": "$ID", "changes": CALLS}),
            ("diff", {"id": "$ID"}), ("status", {}), ("commit", {"id": "$ID"}), ("log", {}),
        ], "--scope=.", "--protect=*.c")

    def test_mcp_with_a_child_in_the_background(self):
        self.converse(self.files, [
            ("delegate", {"instruction": "go", "scope": {"write": ["z"]}, "background": True}),
            ("task_wait", {"id": "$ID"}), ("task_output", {"id": "$ID"}), ("task_list", {}),
            ("task_get", {"id": "$ID"}), ("task_create", {"subject": "next"}),
        ], *self.model({"calls": [write("z")]}, "Done."))

    def test_mcp_with_history(self):
        self.converse(self.committed, [("diff", {"id": "job"}), ("undo", {}), ("recover", {})])

    def test_mcp_with_the_history_of_a_secret(self):
        def prepare():
            self.write(".env", f"KEY={SECRET}\n")
            self.write(".npmrc", "fund=false\n")
            calls = [write(".env", f"KEY={SECRET}2\n"), write("copy", SECRET), write(".npmrc")]
            self.apply(calls, "--invocation=job")
            self.subtx("undo")

        self.converse(prepare, [("diff", {"id": "job"}), ("diff", {"id": "last"}), ("log", {})])

    def test_the_api_and_a_delivery(self):
        service = ChatStandIn(self)
        service.answers = [(200, {"code": 0, "tenant_access_token": "granted"})]
        chats = {"ops": {"id": "42", "app_id": "app", "app_secret": SECRET},
                 "hook": {"webhook": f"{service.origin}/{SECRET}", "secret": SECRET}}
        model = self.model({"calls": [write("z")]}, "Done.")
        task = {"name": "n", "schedule": "0 3 29 2 *", "prompt": "go", "scope": {"all": ["z"]},
                "target": {"channel": "feishu"}}
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))

        def call(method, url, body=None):
            request = urllib.request.Request(url, body and json.dumps(body).encode(),
                                             {"Authorization": f"Bearer {TOKEN}"}, method=method)
            with opener.open(request, timeout=PATIENCE_S) as reply:
                return json.load(reply)

        def run():
            server = self.start("serve", "--listen=127.0.0.1:0", "--json", *model,
                                env={"SUBTX_TOKEN": TOKEN}, program=self.board.failing)
            status, said = None, ""
            try:
                self.assertTrue(select.select([server.stdout], [], [], PATIENCE_S)[0])
                said = server.stdout.readline().decode()
                tasks = json.loads(said)["url"] + "/api/tasks"
                one = f"{tasks}/{call('POST', tasks, task)['id']}"
                call("PATCH", one, {"prompt": "go on", "verify": None})
                ran = call("POST", one + "/run")
                said = json.dumps([ran, call("GET", tasks), call("GET", one), call("DELETE", one)])
                status = None if self.board.struck else 0
            except (ConnectionError, urllib.error.URLError, KeyError, ValueError) as failure:
                self.assertTrue(self.board.struck, failure)
            server.terminate()
            ended = self.finish(server, None)
            return status, said + ended.stdout + ended.stderr

        channels = {"feishu": {"chats": chats, "base_url": service.origin}}
        self.sweep_work(lambda: self.configure(channels=channels), run)
