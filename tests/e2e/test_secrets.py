"""Secret and dangerous files in the project: what a scripted model on loopback is really sent."""

import json
import os
import unittest

from support.crashing import crash
from support.harness import wait_until
from support.mcp_client import ServerTest
from support.model_server import ModelServer
from support.sandbox import NOBODY, SandboxTest

SECRET = "dummy-4f9a1c77e2b0"
ENV = f"STRIPE_SK={SECRET}\nMODE=production\n"
PRIVATE_KEY = f"-----BEGIN PRIVATE KEY-----\n{SECRET}\n-----END PRIVATE KEY-----\n"


def read(path):
    return {"tool": "read", "path": path}


def write(path, content="new\n"):
    return {"tool": "write", "path": path, "content": content}


def move(source, destination):
    return {"tool": "move", "source": source, "destination": destination}


def command(text):
    return {"tool": "command", "command": text}


SEARCH = {"tool": "search", "pattern": "dummy"}


class SecretsTest(SandboxTest, ServerTest):
    def setUp(self):
        super().setUp()
        self.git("init", "-q")
        self.write(".env", ENV)

    def track(self, *paths):
        self.git("add", "-f", *paths)
        self.git("commit", "-qm", "track")

    def child(self, calls, *flags, **options):
        """Checks that no request holds the secret, and returns what each call was answered."""
        server = ModelServer(self, [{"calls": calls}, "Done."])
        flags = [*server.flags(), "--scope", ".", "--commands", *flags]
        self.result = self.subtx_json("run", *flags, "work", **options)
        self.assert_clean([request.body for request in server.requests])
        self.assert_clean(self.result)
        self.prompt = server.requests[0].system
        return server.requests[-1].tool_results()

    def assert_clean(self, document):
        self.assertNotIn(SECRET, json.dumps(document))

    def assert_all(self, answers, words):
        self.assertEqual([answer for answer in answers if words not in answer], [])


class Hidden(SecretsTest):
    def test_untracked_secrets_are_withheld_and_the_child_is_told(self):
        paths = [".env", "api/.env.local", "prod.env", "certs/server.pem", "id_rsa", ".npmrc"]
        for path in paths[1:]:
            self.write(path, PRIVATE_KEY)
        self.write(".gitignore", "/certs\n")
        *reads, search, grep = self.child(
            [*map(read, paths), SEARCH, command("! grep -r dummy . && cat .env")]
        )
        self.assert_all([*reads, search, grep], "withheld")
        self.assertIn("No such file", grep)
        self.assertIn("withheld", str(self.prompt))
        self.assertTrue([n for n in self.result["notes"] if ".env" in n and "--expose" in n])

    def test_so_are_copies_downloaded_keys_and_logins_in_urls(self):
        plain = [".env copy", "#.env#", ".envrc", ".secrets/db", "secrets/db.txt", "key.properties"]
        plain += [".envs/.production/.django", ".secrets/live/db"]
        keys = ["id_rsa.bak", "app-firebase-adminsdk-x1.json", "app-1234-0123456789ab.json"]
        files = {
            **dict.fromkeys(plain, ENV),
            **dict.fromkeys(keys, PRIVATE_KEY),
            "client_secret_1.apps.json": json.dumps({"client_secret": SECRET}),
            ".npmrc": f"registry=https://me:{SECRET}@npm.invalid/\n",
            ".yarnrc.yml": f"npmAuthToken: {SECRET}\n",
            ".mcp.json": json.dumps({"env": {"STRIPE_SK": SECRET}}),
        }
        for path, content in files.items():
            self.write(path, content)
        *reads, _, _ = self.child([*map(read, files), SEARCH, command("grep -r dummy .")])
        self.assert_all(reads, "withheld")

    def test_what_only_looks_secret_is_readable(self):
        paths = [
            ".env.example",
            ".env.test",
            ".envrc.example",
            "secrets/values.c",
            "client_secret.py",
            "page-0123456789ab.json",
            "ca.pem",
            ".npmrc",
            "py/.env/pyvenv.cfg",
            ".venv/lib/site-packages/pip/cacert.pem",
            "node_modules/tls/test/server.key",
        ]
        for path in paths:
            self.write(path, "harmless\n")
        self.track(".env.test")
        *reads, cat = self.child([*map(read, paths), command(f"cat {' '.join(paths)}")])
        self.assert_all(reads, "harmless")
        self.assertEqual(cat.count("harmless"), len(paths))

    def test_a_committed_one_is_withheld_once_it_is_filled_in(self):
        self.write(".env", "STRIPE_SK=\nAPI_KEY=changeme\nPORT=80\n")
        self.write("api/server.pem", PRIVATE_KEY.replace(SECRET, "sample"))
        self.track(".env", "api/server.pem")
        self.write(".env", ENV)
        self.write("api/server.pem", PRIVATE_KEY)
        prying = command("cat .env api/*; git diff; git show :.env; git status -s && echo works")
        calls = [read(".env"), SEARCH, move("api", "web"), read("web/server.pem"), prying]
        for flags in ["--dry-run"], ["--live"]:
            first, search, _, moved, pried = self.child(calls, *flags)
            self.assert_all([first, search, moved], "withheld")
            self.assertIn("works\n", pried)
            self.assert_file(".env", ENV)
            self.git("add", ".env")

    def test_a_committed_one_stays_open_after_harmless_changes_and_the_childs_own(self):
        self.write(".env", "API_KEY=changeme\nPORT=80\n")
        self.track(".env")
        edit = {"tool": "edit", "path": ".env", "old": "PORT", "new": "NEW_TOKEN=x\nPORT"}
        for flags in [], ["--live"]:
            self.write(".env", "API_KEY=changeme\r\nPORT=8080\r\nURL=http://localhost:8080/v1\r\n")
            answers = self.child([read(".env"), edit, read(".env"), command("cat .env")], *flags)
            self.assertIn("PORT=8080", answers[0])
            self.assert_all(answers[2:], "NEW_TOKEN=x")

    def test_a_person_reads_it_unless_the_network_is_on(self):
        self.assertEqual(self.exec("cat .env")["output"], ENV)
        self.assertIn(SECRET, self.apply([read(".env")])["results"][0])
        self.assert_clean(self.exec("cat .env", "--net", status=1))

    def test_links_do_not_lead_to_it(self):
        self.write("private/plan.txt", SECRET)
        self.write("conf/live", ENV)
        os.link(self.root / ".env", self.root / "hard")
        os.link(self.root / "private/plan.txt", self.root / "hard2")
        (self.root / "soft").symlink_to(".env")
        (self.root / ".env.local").symlink_to("conf/live")
        self.write("conf/deep", ENV)
        (self.root / "conf/.env").symlink_to("deep")
        self.write(".npmrc", f"_authToken={SECRET}\n")
        (self.root / "weaker.pem").symlink_to(".npmrc")
        paths = ["hard", "hard2", "soft", ".env.local", "conf/live", "conf/.env", "weaker.pem"]
        calls = [*map(read, paths), SEARCH, command(f"cat {' '.join(paths)}")]
        *reads, _, cat = self.child(calls, "--hide", "private")
        self.assert_all(reads, "neither read nor changed")
        self.assertEqual(cat.count("No such file"), len(paths) - 1)  # .npmrc is only cleaned

    def test_a_deep_links_target_is_hidden_before_any_command(self):
        self.write("conf/live", ENV)
        self.write("api/main.c", "")
        (self.root / "api/.env").symlink_to("../conf/live")
        for call in read("conf/live"), {**SEARCH, "path": "conf"}:
            self.assert_all(self.child([call]), "withheld")

    def test_staging_does_not_show_it(self):
        self.write("a", "")
        for commit_first in False, True:
            if commit_first:
                self.git("reset", "-q")
                self.track("a")
            self.git("add", ".")
            prying = command("cat .env; git show :.env; git diff --cached; git status -s")
            answers = self.child([read(".env"), SEARCH, prying])
            self.assert_all(answers[:2], "withheld")
            self.assertIn("A  .env", answers[2])

    def test_one_that_only_git_has_is_withheld(self):
        self.write("a", "plain\n")
        self.track("a")
        self.assertIn("+plain", self.child([command("git log -p")])[0])
        prying = command("git log -p --all; git show stash^3:.env; git status -s && echo works")
        self.git("stash", "-u")
        self.assertIn("works\n", self.child([prying])[0])
        self.git("stash", "pop")
        self.track(".env")
        self.git("rm", ".env")
        self.git("commit", "-qm", "remove")
        self.assertIn("works\n", self.child([prying])[0])

    def test_commands_get_settings_without_their_tokens(self):
        npm = "registry=https://npm.invalid/\nignore-scripts=true\n"
        self.write("web/.npmrc", f"{npm}//npm.invalid/:_authToken={SECRET}\n")
        self.write(".cargo/config.toml", f'[registry]\ntoken = "{SECRET}"\n[build]\njobs = 1\n')
        before = self.snapshot()
        cat = command("cat web/.npmrc .cargo/config.toml")
        changes = map(command, ["echo a=1 >>web/.npmrc", "rm -r web"])
        first, *_, last, hidden = self.child([cat, *changes, cat, read(".cargo/config.toml")])
        self.assert_all([first, last], f"{npm}[registry]\n[build]\njobs = 1\n[exit status 0]")
        self.assertIn("withheld", hidden)
        self.assert_tree(before)
        self.assertIn("No such file", self.child([cat], "--hide", "web/.npmrc")[0])

    def test_a_failure_names_it_only_if_it_may_be_the_cause(self):
        self.write("check", "echo $1 is not set; exit 1\n")
        self.write("name", "STRIPE_SK")
        for script, count in ("false", 0), ("sh check OTHER", 0), ("sh check $(cat name)", 1):
            notes = self.exec(script, "--net", status=1)["notes"]
            self.assertEqual(len([note for note in notes if ".env" in note]), count, notes)

    def test_it_is_neither_moved_into_view_nor_lost(self):
        self.write("api/.env", ENV)
        self.write("api/main.c", "")
        before = self.snapshot()
        answers = self.child([
            move(".env", "plain"),
            move("api", "node_modules/api"),
            write(".env"),
            {"tool": "delete", "path": "api", "recursive": True},
            command("rm -r api"),
            command("mv api web"),
            command("echo A=1 > .env"),
        ])
        self.assert_all(answers, ".env is withheld")
        self.assert_tree(before)

    def test_it_goes_along_with_its_folder_and_stays_hidden(self):
        self.write("api/.env", ENV)
        self.write("api/.env.test", "harmless\n")
        self.track("api/.env.test")
        calls = [move("api", "web"), read("web/.env"), command("cat web/.env")]
        _, *hidden, tracked = self.child([*calls, read("web/.env.test")])
        self.assert_all(hidden, "withheld")
        self.assertIn("harmless", tracked)
        self.assert_file("web/.env", ENV)

    def test_a_child_makes_and_uses_its_own(self):
        calls = [write("a/.env", "A=mine\n"), command("echo B=mine > a/.env.local")]
        answers = self.child([*calls, read("a/.env"), read("a/.env.local"), command("cat a/.env")])
        self.assert_all(answers[2:], "=mine")
        self.assert_file("a/.env.local", "B=mine\n")

    def test_a_stand_in_for_an_ignored_one_is_scratch(self):
        self.write(".gitignore", ".env\n")
        self.assertIn("A=mine", self.child([command("echo A=mine > .env"), command("cat .env")])[1])
        self.assert_file(".env", ENV)

    def test_file_tools_give_nothing_of_the_repository(self):
        self.git("remote", "add", "origin", f"https://user:{SECRET}@example.invalid/a.git")
        (self.root / "inside").symlink_to(".git")
        calls = [read(".git/config"), read("inside/config"), {**SEARCH, "path": ".git"}]
        self.assert_all(self.child(calls), "may hold credentials")

    def test_commands_get_no_credential_of_a_repository_inside(self):
        self.git("init", "-q", "sub")
        self.git("-C", "sub", "remote", "add", "origin", f"https://{SECRET}@example.invalid/a.git")
        [answer] = self.child([command("cat sub/.git/config; git -C sub status")])
        self.assertIn("[exit status 0]", answer)

    def test_a_nested_child_cannot_name_it(self):
        nested = {"tool": "delegate", "instruction": "look", "scope": {"write": [".env"]}}
        server = ModelServer(self, [{"calls": [nested]}, {"calls": [read(".env")]}, "Ok.", "Done."])
        self.subtx("run", *server.flags(), "--scope", ".", "--max-depth", "2", "work")
        self.assertIn("withheld", server.requests[2].tool_results()[0])


class Exposed(SecretsTest):
    def test_values_are_blanked_however_it_was_let_through(self):
        self.write("copy.txt", f"{SECRET} in production\n")
        calls = [read("copy.txt"), read(".env"), SEARCH, command(". ./.env; echo $STRIPE_SK")]
        for flags in ["--expose", ".env"], ["--scope", ".env"], ["--scope", "**/.env*"]:
            answers = self.child(calls, *flags, "--verify", "cat .env")
            self.assert_all(answers, "[secret:STRIPE_SK]")
            self.assertIn("in production", answers[0])

    def test_the_blanked_form_is_never_written_back(self):
        blanked = "STRIPE_SK=[secret:STRIPE_SK]\nMODE=test\n"
        edit = {"tool": "edit", "path": ".env", "old": "production", "new": "test"}
        calls = [read(".env"), write(".env", blanked), command(f"echo '{blanked}' > .env"), edit]
        self.assert_all(self.child(calls, "--scope", ".env")[1:3], "only stands for a secret")
        self.assert_file(".env", ENV.replace("production", "test"))

    def test_a_background_run_stores_no_value(self):
        flags = ["--background", "--net", "--expose", ".env"]
        run = self.exec("head -c 15 .env; tail -c +16 .env", *flags)["id"]
        self.assert_clean(self.subtx_json("wait", run))
        self.assertIn("[secret:STRIPE_SK]", self.subtx("output", run).stdout)


class StartupFiles(SecretsTest):
    def test_they_are_protected_against_a_model(self):
        self.git("config", "core.hooksPath", "tools/hooks")
        self.write("shared/servers.json", "{}")
        (self.root / ".mcp.json").symlink_to("shared/servers.json")
        self.write("staged/settings.json", "{}")
        before = self.snapshot()
        paths = [".claude/settings.json", ".mcp.json", "web/.envrc", ".vscode/tasks.json"]
        answers = self.child([
            *map(write, [*paths, "tools/hooks/pre-commit", "shared/servers.json"]),
            move("staged", ".claude"),
            command("echo x > .envrc"),
            command("ln -s staged tools"),
        ])
        self.assert_all(answers, "runs later")
        self.assert_tree(before)

    def test_the_script_behind_a_linked_hook_is_too(self):
        self.write("scripts/check", "true\n")
        (self.root / ".git/hooks").mkdir(exist_ok=True)
        (self.root / ".git/hooks/pre-commit").symlink_to("../../scripts/check")
        self.assertIn("runs later", self.child([read("scripts/check"), write("scripts/check")])[1])

    def test_a_scope_that_names_one_allows_it_and_so_does_redo(self):
        calls = [write(".claude/settings.json"), write(".vscode/tasks.json"), write(".claude/more")]
        flags = ["--scope", ".claude/settings.json", "--scope", ".vscode/**", "--dry-run"]
        self.child(calls, *flags)
        written = self.subtx_json("redo")["write_targets"]
        self.assertLessEqual({".claude/settings.json", ".vscode/tasks.json"}, set(written))
        self.assert_absent(".claude/more")

    def test_a_person_changes_them(self):
        self.exec("echo x > .envrc", "--scope", ".", "--net")
        self.assert_file(".envrc", "x\n")


class Redo(SecretsTest):
    VERIFY = ["--verify", "test ! -e .env"]

    def test_a_models_work_keeps_its_fence(self):
        self.child([write("a")], "--dry-run")
        self.subtx("redo", *self.VERIFY)
        undo = self.subtx_json("undo", "--verify", "test -e .env")["id"]
        self.subtx("undo", undo, *self.VERIFY)

    def test_crashed_work_does_too(self):
        self.write("private", "")
        crash(self, [write("a")], "--hide", "private")
        self.subtx("recover")
        self.subtx("redo", *self.VERIFY, "--verify", "test ! -e private")
        self.assert_file("a", "new\n")

    def test_a_persons_work_has_none(self):
        self.apply([write("a")], "--dry-run")
        self.subtx("redo", "--verify", "test -e .env")


class Parent(SecretsTest):
    def test_only_the_servers_flags_let_a_file_through(self):
        client = self.serve()
        scope = {"write": [".env", ".mcp.json"]}
        for change, code in (read(".env"), "hidden"), (write(".mcp.json"), "protected"):
            self.assertEqual(client.refusal("apply", changes=[change])["code"], code)
            self.assertEqual(client.refusal("apply", changes=[change], scope=scope)["code"], code)
        client.refusal("exec", command="cat .env", scope=scope)
        self.assert_clean(client.seen)
        result = self.serve("--expose", ".env").call("apply", changes=[read(".env")])
        self.assertIn("[secret:STRIPE_SK]", result["results"][0])

    def test_unfenced_output_is_never_shown(self):
        self.apply([read(".env")])
        edit = {"tool": "edit", "path": ".env", "old": "STRIPE_SK=dummy-4f9a1c77e2bx", "new": ""}
        self.assertIn(SECRET, self.apply([edit], status=1)["error"]["message"])
        plain = self.exec("cat .env", "--verify", "cat .env")["id"]
        run = self.exec("cat .env", "--background")["id"]
        self.assertIn(SECRET, self.subtx_json("wait", run)["output"])
        client = self.serve()
        self.assertIn("withheld", client.call("task_output", id=run)["output"])
        for tool, name in ("task_wait", plain), ("task_wait", run), ("task_stop", run):
            self.assertIn("withheld", client.call(tool, id=name)["output"])
        client.call("task_list")
        client.call("exec", command="echo fenced")
        self.assertEqual(client.call("log")["transactions"][0]["output"], "fenced\n")
        self.assert_clean(client.seen)

    def test_its_own_running_command_is_shown(self):
        client = self.serve()
        run = client.call("exec", command="echo begun; sleep 600", background=True)["id"]
        output = wait_until(lambda: client.call("task_output", id=run)["output"])
        self.assertEqual(output, "begun\n")
        client.call("task_stop", id=run)

    def test_diff_leaves_out_hidden_and_secret_files(self):
        self.write("secrets.yml", "old\n")
        self.track("secrets.yml")
        script = "cp .env copy; echo A=older-value >> .env; echo hidden-text > secrets.yml"
        self.exec(script, "--scope", ".")
        patch = self.serve("--hide", "secrets.yml").call("diff", id="last")["patch"]
        self.assertIn("+STRIPE_SK=[secret:STRIPE_SK]", patch)
        self.assertIn("# left out, as it may hold secrets: .env", patch)
        for text in SECRET, "A=", "hidden-text":
            self.assertNotIn(text, patch)
        self.assertIn(SECRET, self.subtx("diff", "last").stdout)

    def test_undo_and_redo_are_no_way_round(self):
        client = self.serve()
        moved = self.apply([move(".env", "plain")], "--dry-run")["id"]
        hooked = self.apply([write(".envrc")], "--dry-run")["id"]
        self.assertEqual(client.refusal("redo", id=moved)["code"], "hidden")
        self.assertEqual(client.refusal("redo", id=hooked)["code"], "protected")
        self.apply([{"tool": "delete", "path": ".env"}])
        client.refusal("undo", verify="cat .env")
        self.assert_clean(client.seen)

    def test_a_file_of_its_own_is_hidden_once_the_user_fills_it_in(self):
        client = self.serve()
        name = client.call("begin", scope={"all": ["a"]}, live=True)["id"]
        client.call("apply", id=name, changes=[write("a/.env"), read("a/.env")])
        self.write("a/.env", ENV)
        error = client.refusal("apply", id=name, changes=[read("a/.env")])
        self.assertEqual(error["code"], "hidden")

    def test_a_draft_shows_only_its_own_version_of_such_a_file(self):
        client = self.serve()
        name = client.call("begin", scope={"all": ["a"]})["id"]
        client.call("apply", id=name, changes=[write("a/.env")])
        self.write("a/.env", ENV)
        client.call("apply", id=name, changes=[read("a/.env")])
        client.call("exec", id=name, command="cat a/.env || true")
        client.call("commit", failed=True, id=name, verify="cat a/.env")
        client.call("diff", id=name)
        self.assert_clean(client.seen)
        self.assert_file("a/.env", ENV)

    def test_it_can_undo_a_file_of_its_own(self):
        client = self.serve()
        client.call("apply", changes=[write("a/.env")])
        client.call("undo")
        self.assert_absent("a/.env")


class Root(SecretsTest):
    def assert_root_is_here(self):
        (self.base / "outer/inner").mkdir()
        self.apply([write("a")], cwd=self.base / "outer/inner")
        self.assertTrue((self.base / "outer/inner/a").exists())

    def test_an_empty_git_folder_above_is_passed_over(self):
        (self.base / "outer/.git").mkdir(parents=True)
        self.assert_root_is_here()

    def test_the_search_goes_on_past_it(self):
        (self.root / "sub/.git").mkdir(parents=True)
        self.apply([write("a")], cwd="sub")
        self.assert_file("a", "new\n")

    @unittest.skipUnless(os.geteuid() == 0, "only root can give a folder away")
    def test_another_users_repository_above_is_passed_over(self):
        self.git("init", "-q", self.base / "outer")
        os.chown(self.base / "outer/.git", NOBODY, NOBODY)
        self.assert_root_is_here()
