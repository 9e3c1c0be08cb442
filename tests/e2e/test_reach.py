"""What a command reads and writes outside the project. Every secret here is made up."""

import json
import os
import shutil
import socket
import tempfile
from pathlib import Path

from support.container import MIRROR, TMP, overlay_only
from support.harness import snapshot
from support.model_server import ModelServer
from support.sandbox import SandboxTest, as_ordinary_user


class ReachTest(SandboxTest):
    def leaky(self, script, *flags, **options):
        """With the network on, what the command reads could leave the machine."""
        return self.exec(script, "--net", *flags, **options)

    def at_home(self, name, content, mode=None):
        return self.write(self.home / name, content, mode)

    def make(self, path, body):
        self.write(path, f"#!/bin/sh\n{body}\n", 0o755)

    def on_path(self, *folders):
        self.env["PATH"] = ":".join([*map(str, folders), self.env["PATH"]])

    def outside_tmp(self):
        """A folder that is not private to the command, as /tmp is."""
        parent = "/srv" if os.access("/srv", os.W_OK) else Path(__file__).resolve().parent
        if str(parent).startswith(("/tmp", "/var/tmp")) or not os.access(parent, os.W_OK):
            self.skipTest("there is no folder outside /tmp to write in")
        folder = Path(tempfile.mkdtemp(prefix="subtx-test-", dir=parent))
        self.addCleanup(shutil.rmtree, folder)
        folder.chmod(0o755)
        return folder

    def assert_notes(self, result, *phrases):
        self.assertEqual(len(result["notes"]), len(phrases), result)
        for note, phrase in zip(result["notes"], phrases):
            self.assertIn(phrase, note)


class Home(ReachTest):
    def test_it_is_an_allow_list_only_when_something_can_leak(self):
        names = ["other/.env", ".bashrc", ".cursor/mcp.json", ".cache/editor/a", ".npm/_logs/a"]
        for name in names:
            self.at_home(name, "made-up\n")
        script = "grep -Rls made-up ~ | wc -l"
        self.assertEqual(self.leaky(script)["output"], "0\n")
        self.assertEqual(self.leaky(script, "--expose", self.base)["output"], "0\n")
        self.assertEqual(self.leaky(script, "--expose", self.home / "other")["output"], "1\n")
        self.assertEqual(self.leaky(script, "--expose", self.home)["output"], "5\n")
        self.assertEqual(self.exec(script)["output"], "5\n")

    def test_a_key_is_masked_where_its_link_leads(self):
        key = self.at_home("dotfiles/ssh/id_ed25519", "made-up\n", 0o600)
        (self.home / ".ssh").mkdir()
        (self.home / ".ssh/id_ed25519").symlink_to(key)
        for run in [self.exec, self.leaky]:
            self.assertEqual(run(f"cat {key} ~/.ssh/* 2>/dev/null; :")["output"], "")

    def test_path_brings_programs_and_their_libraries_but_not_their_neighbours(self):
        self.at_home("tools/a/lib/data", "one\n")
        self.make(self.home / "tools/a/bin/one", "cat ~/tools/a/lib/data")
        self.make(self.home / "dotfiles/bin/two", "echo two")
        self.make(self.home / "three", "echo three")
        self.make(self.home / "checkout/four", "echo four")
        self.make(self.home / "venv/bin/runner", "echo five")
        self.at_home(".local/bin/five", f"#!{self.home}/venv/bin/runner\n", 0o755)
        for name in "dotfiles/env dotfiles/bin/.env checkout/key .local/share/a notes".split():
            self.at_home(name, "made-up\n")
        (self.home / "bin").symlink_to("dotfiles/bin")
        (self.home / ".local/bin/one").symlink_to("../../tools/a/bin/one")
        (self.home / ".local/bin/notes").symlink_to(self.home / "notes")
        self.on_path(*(self.home / name for name in ["", "bin", ".local/bin", "checkout"]))
        output = self.leaky("one; two; three; four; five; grep -Rs made-up ~; :")["output"]
        self.assertEqual(output.split(), ["one", "two", "three", "four", "five"])

    def test_the_users_own_bin_brings_only_programs_and_shared_libraries(self):
        self.make(self.home / "bin/tool", "cat ~/lib/libtool.so.1")
        self.at_home("lib/libtool.so.1", "code\n")
        for name in ["bin/notes.txt", "bin/old/notes", "lib/notes"]:
            self.at_home(name, "made-up\n")
        self.on_path(self.home / "bin")
        self.assertEqual(self.leaky("tool; grep -Rs made-up ~; :")["output"], "code\n")

    def test_a_checkout_that_a_variable_leads_to_keeps_its_secret_files(self):
        self.make(self.home / "tool/bin/tool", "cat ~/tool/lib/data ~/library/a/code.py")
        for name in ["tool/lib/data", "library/a/code.py"]:
            self.at_home(name, "code\n")
        for name in ["tool/lib/.env", "library/secrets.json", "library/a/.env"]:
            self.at_home(name, "made-up\n")
        self.on_path(self.home / "tool/bin")
        env = {"PYTHONPATH": str(self.home / "library")}
        self.assertEqual(self.leaky("tool; grep -Rs made-up ~; :", env=env)["output"], "code\n" * 2)

    def test_a_link_that_a_command_could_have_made_is_not_followed(self):
        self.make(self.home / "private/bin/deploy", "echo made-up")
        (self.root / "bin").symlink_to(self.home / "private/bin")
        (self.root / "tools").mkdir()
        (self.root / "tools/deploy").symlink_to(self.home / "private/bin/deploy")
        self.on_path(self.root / "bin", self.root / "tools")
        self.assertEqual(self.leaky("grep -Rs made-up ~; :")["output"], "")
        result = self.leaky("tools/deploy", status=1)
        self.assert_notes(result, f"--expose {self.home}/private/bin/deploy ")

    def test_folders_that_were_moved_out_of_it_are_closed_too(self):
        moved = self.outside_tmp()
        for name in ["config/editor/mcp.json", "data/a", "cache/a", "state/a"]:
            self.write(moved / name, "made-up\n")
            self.env[f"XDG_{name.split('/')[0].upper()}_HOME"] = str(moved / name.split("/")[0])
        self.write(moved / "config/pip/pip.conf", "[global]\ntimeout = 7\n")
        script = f"grep -Rsh 'made-up\\|timeout' $XDG_CONFIG_HOME {moved} | sort -u"
        output = self.leaky(script)["output"]
        self.assertEqual(output, "timeout = 7\n")

    @overlay_only  # for the test's own namespace
    def test_so_are_the_password_files_home_folders(self):
        self.need("unshare", "mount")
        homes = self.outside_tmp()
        for name in ["mine/notes", "theirs/notes", "nobodys/notes"]:
            self.write(homes / name, "text\n")
        users = self.write(
            self.base / "passwd", f"me:x:0:0::{homes}/mine:\nthey:x:1234:1234::{homes}/theirs:\n"
        )
        ended = self.subtx(
            *("-Urm", "sh", "-c", f'mount --bind {users} /etc/passwd && exec "$@"', "sh"),
            *(self.program, "exec", "--net", "--", "grep", "-rl", "text", homes),
            program="unshare",
        )
        self.assertEqual(ended.stdout, f"{homes}/nobodys/notes\n")

    def test_settings_hold_without_their_credentials(self):
        self.at_home(
            "dotfiles/npmrc",
            "\ufeffregistry=https://me:made-up@npm.invalid/\r\nignore-scripts=true\r\n"
            "//npm.invalid/:_authToken = made-up\r\n; old: made-up\r\nproxy=me:made-up@proxy:1\r\n",
        )
        (self.home / ".npmrc").symlink_to("dotfiles/npmrc")
        self.at_home(
            ".cargo/config.toml",
            '[registries.a]\nindex = "https://a.invalid" # made-up\ntoken = """\nmade-up\n"""\n'
            '[registries]\nb = { index = "x", token = "made-up" }\n'
            '[env]\nSK = "made-up"\nCC = "cc"\n',
        )
        self.at_home(".config/pip/pip.conf", "[global]\nindex-url = https://made-up@pip.invalid\n")
        npm = "registry=https://npm.invalid/ ignore-scripts=true proxy=proxy:1".split()
        for run in [self.exec, self.leaky]:
            self.assertEqual(run("cat ~/.npmrc")["output"].split(), npm)
        self.assertEqual(
            self.leaky("cat ~/.cargo/config.toml ~/.config/pip/pip.conf")["output"],
            '[registries.a]\nindex = "https://a.invalid" \n[registries]\n[env]\nCC = "cc"\n'
            "[global]\nindex-url = https://pip.invalid\n",
        )
        self.assertIn("made-up", self.exec("cat ~/.cargo/config.toml")["output"])
        result = self.leaky("echo npm error code E401; exit 1", status=1)
        self.assertIn(f"--expose {self.home}/dotfiles/npmrc", " ".join(result["notes"]))

    def test_a_write_that_would_vanish_fails_and_caches_take_theirs(self):
        self.write("report.txt", "kept\n")
        self.at_home(".cache/pip/old", "old\n")
        self.at_home(".claude/login", "made-up\n")
        before = snapshot(self.home)
        for run in [self.exec, self.leaky]:
            for folder in ["~/", "~/.claude/"]:
                result = run(f"mv report.txt {folder}", "--scope", ".", status=1)
                closed = MIRROR and folder == "~/.claude/" and run == self.leaky
                self.assert_notes(result, "--expose" if closed else "--share")
                self.assert_file("report.txt", "kept\n")
            run("cd; echo new >>.cache/pip/old && mkdir -p .cache/new .npm/new .cargo/registry")
        self.assertEqual(snapshot(self.home), before)

    def test_a_login_lasts_when_shared_and_cannot_be_lost_when_exposed(self):
        login = self.at_home(".codex/auth.json", "old\n")
        script = "grep old ~/.codex/auth.json && echo new >~/.codex/new && mv ~/.codex/new {}"
        for run in [self.exec, self.leaky]:
            self.write(login, "old\n")
            result = run(script.format(login), "--expose", login.parent, status=1)
            self.assert_notes(result, f"--share {login.parent} ")
            self.assert_notes(run(f"echo new >{login}; :", "--expose", login), "--share")
            self.assert_file(login, "old\n")
            run(script.format(login), "--share", login.parent)
            self.assert_file(login, "new\n")

    def test_a_shared_cache_is_really_written(self):
        self.at_home(".cache/pip/old", "")
        self.leaky("echo new >~/.cache/pip/old", "--share", self.home / ".cache")
        self.assert_file(self.home / ".cache/pip/old", "new\n")

    def test_the_project_and_the_stores_cannot_be_shared(self):
        self.exec(":")
        (self.home / "link").symlink_to(self.root)
        inside = [self.write("a", ""), self.root, self.home / "link", self.base, "/"]
        for path in [*inside, self.store, next(self.store.iterdir()), self.base / "missing"]:
            error = self.exec(":", "--share", path, status=2)["error"]
            self.assertIn("--share names", error["message"])

    def test_a_failure_names_what_was_withheld_and_nothing_else(self):
        notes = self.at_home("my notes", "made-up\n")
        env = {"DB_PW": "made-up", "OTHER": "made-up"}
        cases = {
            'test -n "$DB_PW"': ["--env DB_PW "],
            'cat ~/"my notes"': [f"--expose {notes} "],
            "cat ~/missing /tmp; ls ~ /usr; exit 1": [],
        }
        for script, phrases in cases.items():
            self.assert_notes(self.leaky(script, env=env, status=1), *phrases)
        self.assert_notes(self.leaky('echo "$DB_PW"', env=env))
        result = self.exec("bash -c 'echo >/dev/tcp/127.0.0.1/9'", status=1)
        self.assert_notes(result, "--net")


class Environment(ReachTest):
    def test_it_is_an_allow_list_when_something_can_leak(self):
        env = {
            "STRIPE_SK": "made-up",
            "DB_PW": "made-up",
            "JDBC": "jdbc:postgresql://db/app?user=me&password=made-up",
            "CARGO_REGISTRY_TOKEN": "made-up",
            "JAVA_OPTS": "-Dhttp.proxyPassword=made-up",
            "https_proxy": "http://me:made-up@proxy.invalid:1",
            "HTTP_PROXY": "me:made-up@proxy.invalid:2",
            "PIP_INDEX_URL": "https://made-up@pip.invalid/simple",
            "MAVEN_OPTS": "-Xmx1g -Ddb.pw=made-up",
            "npm_config_otp": "made-up",
            "CFLAGS": "-O1",
        }
        output = self.leaky("cat /proc/[0-9]*/environ | tr '\\0' '\\n'", env=env)["output"]
        self.assertNotIn("made-up", output)
        for kept in ["=http://proxy.invalid:1", "=proxy.invalid:2", "=https://pip.invalid", "=-O1"]:
            self.assertIn(kept, output)
        result = self.leaky('echo "$JDBC"', "--env", "JDBC", env=env)
        self.assertEqual(result["output"], "[$JDBC]\n")
        self.exec('test -n "$DB_PW"', env=env)

    def test_a_token_in_the_path_of_a_url_is_withheld(self):
        url = "https://a1b2c3d4e5f6.invalid/{}/python3-releases-local/simple"
        for token in ["aB3dE5gH7jK9mN1p", "dummy-4f9a-1c77-e2b0", "qWeRtYuIoPaSdFgH"]:
            self.at_home(".config/pip/pip.conf", f"index-url = {url.format(token)}\n")
            script = "printenv | grep ^PIP_I; cat ~/.config/pip/pip.conf; false"
            result = self.leaky(script, env={"PIP_INDEX_URL": url.format(token)}, status=1)
            self.assertNotIn(token, result["output"])
            self.assertIn(url.format("withheld-PIP_INDEX_URL"), result["output"])
            self.assertIn(url.format("withheld"), result["output"])
            self.assert_notes(result, "--env PIP_INDEX_URL ")

    def test_gits_numbered_settings_stay_or_go_in_pairs(self):
        self.need("git")
        env = {"GIT_CONFIG_COUNT": "2"}
        pairs = [("http.extraHeader", "Authorization: made-up"), ("user.name", "Somebody")]
        for index, (key, value) in enumerate(pairs):
            env.update({f"GIT_CONFIG_KEY_{index}": key, f"GIT_CONFIG_VALUE_{index}": value})
        for run in [self.exec, self.leaky]:
            self.assertEqual(run("git config -l", env=env)["output"], "user.name=Somebody\n")


class Sockets(ReachTest):
    CONNECT = "python3 -c 'import socket, sys; socket.socket(1).connect(sys.argv[1])'"

    def test_one_outside_is_refused_and_the_commands_own_work(self):
        self.need("python3")
        folder = self.outside_tmp()
        server = socket.socket(socket.AF_UNIX)
        self.addCleanup(server.close)
        # As ssh does, so that the system's list of sockets has another name.
        server.bind(str(folder / "first"))
        path = (folder / "first").rename(folder / "socket")
        path.chmod(0o777)
        server.listen()
        result = self.exec(f"{self.CONNECT} {path}", status=1)
        self.assertIn("ConnectionRefusedError", result["output"])
        self.assertIn(f"--expose {path} ", " ".join(result["notes"]))
        self.exec(f"{self.CONNECT} {path}", "--expose", path)
        own = "s = socket.socket(1); s.bind(p); s.listen(); socket.socket(1).connect(p)"
        for place in [f"{TMP}/own", "own"]:
            code = f"import socket, sys; p = sys.argv[1]; {own}"
            self.exec(f"python3 -c '{code}' {place} && rm {place}")


class Checkouts(ReachTest):
    def commit(self, top, *names):
        self.git("-C", top, "add", "-f", *names)
        self.git("-C", top, "commit", "-qm", "add")

    def repository(self):
        self.need("git")
        top = self.outside_tmp() / "top"
        self.git("init", "-q", top)
        for name in ["part/a", ".env.test"]:
            self.write(top / name, "tracked\n")
        self.commit(top, ".")
        self.write(top / ".env", "made-up\n")
        return top

    def test_a_project_that_is_one_folder_of_a_repository(self):
        part = self.repository() / "part"
        self.write(part / "a", "changed\n")
        for run in [self.exec, self.leaky]:
            self.assertEqual(run("git status -suno", "--root", part, cwd=part)["output"], " M a\n")
        result = self.leaky(f"cat {part}/../.env {part}/../.env.test", "--root", part, cwd=part)
        self.assertEqual(result["output"], "tracked\n")

    def test_git_never_takes_a_closed_folders_files_for_deleted(self):
        top = Path(shutil.move(self.repository(), self.home / "top"))
        part = top / "part"
        result = self.leaky("git status -s", "--root", part, cwd=part, status=int(not MIRROR))
        if MIRROR:
            self.assertEqual(result["output"], "")
        else:
            self.assertIn(f"--expose {top} ", " ".join(result["notes"]))
        result = self.leaky("git status -suno", "--root", part, "--expose", top, cwd=part)
        self.assertEqual(result["output"], "")

    def test_secret_files_beside_a_project_outside_the_home_folder(self):
        top = self.repository()
        for name in [".env", "other/.env", "shared/live"]:
            self.write(top.parent / name, "made-up\n")
        self.write(top.parent / "go/go.env", "setting\n")
        (top / ".env.local").symlink_to("../shared/live")
        script = f"cat .env.local; cd {top.parent}; cat .env other/.env go/go.env"
        self.assertEqual(self.leaky(script, cwd=top)["output"], "setting\n")
        self.assertEqual(self.exec(script, cwd=top)["output"].count("made-up"), 3)
        self.leaky("test -s .env.local", "--expose", top / ".env.local", cwd=top)

    def test_a_worktree_does_not_show_a_secret_that_was_once_committed(self):
        top = self.repository()
        self.commit(top, ".env")
        self.git("-C", top, "rm", "-q", "--cached", ".env")
        self.git("-C", top, "commit", "-qm", "remove")
        self.git("-C", top, "worktree", "add", "-q", "../other")
        for folder in [top, top.parent / "other"]:
            result = self.leaky("git status -suno && git show HEAD~:.env", cwd=folder, status=1)
            self.assertNotIn("made-up", result["output"])
            self.assertIn("history of files is withheld", " ".join(result["notes"]))

    def test_a_failed_commit_says_why(self):
        result = self.exec("git commit --allow-empty -m x", cwd=self.repository(), status=1)
        self.assert_notes(result, "leave git to the user")


class Git(ReachTest):
    def setUp(self):
        super().setUp()
        self.need("git")
        self.root = self.home / "work" / "project"
        self.write("a", "old\n")
        self.write("secrets.yml", "made-up-1\n")
        self.git("init", "-b", "main")
        self.commit()

    def commit(self, **options):
        self.git("add", "-A", **options)
        self.git("commit", "-m", "a change", **options)

    def add_submodule(self):
        self.write(self.base / "library" / "key", "made-up-3\n")
        self.git("init", cwd=self.base / "library")
        self.commit(cwd=self.base / "library")
        allowed = ["-c", "protocol.file.allow=always"]
        self.git(*allowed, "submodule", "add", self.base / "library", "l/m")
        self.commit()

    def test_no_credential_of_a_repository_is_read_and_git_works(self):
        url = "https://me:t0ken@host.invalid/a"
        self.add_submodule()
        tree = self.home / "trees" / "other"
        self.git("worktree", "add", tree)
        self.git("remote", "add", "origin", url)
        self.git("remote", "set-url", "origin", url, cwd="l/m")
        self.git("config", "extensions.worktreeConfig", "true")
        self.git("config", "--worktree", "remote.second.url", url, cwd=tree)
        self.git("config", "include.path", "~/included")
        self.git("config", "--add", "include.path", "../.local-settings")
        self.write(".local-settings", "[http]\nextraHeader = t0ken\n")
        self.git("update-ref", "-m", f"pull {url}", "HEAD", "HEAD~")
        self.git("reset", "--hard", "HEAD@{1}")
        self.at_home("included", "[http]\nextraHeader = t0ken\n[user]\nname = Somebody\n")
        self.at_home(".gitconfig", "[github]\ntoken = t0ken\n[core]\nexcludesFile = ~/ignored\n")
        self.at_home("ignored", "*.swp\n.local-*\n")
        for name in ["FETCH_HEAD", "config.bak", "credentials"]:
            self.write(f".git/{name}", f"{url}\n")
        script = "git remote -v; git config -l; git reflog; grep -Rs t0ken ~ .; git status -s"
        for folder in [self.root, tree]:
            self.write(folder / "a", "new\n")
            self.write(folder / "a.swp", "")
            output = self.leaky(script, cwd=folder)["output"]
            self.assertNotIn("t0ken", output)
            self.assertRegex(output, r"(?s)^origin\thttps://host.invalid/a.*=Somebody.*\n M a\n$")
        self.assertIn(url, self.exec("git remote -v")["output"])

    def test_a_hidden_file_is_not_in_history_and_git_still_shows_the_work(self):
        self.git("mv", "secrets.yml", "earlier.yml")
        self.commit()
        self.git("mv", "earlier.yml", "secrets.yml")
        self.write("secrets.yml", "made-up-2\n")
        self.write("src/b", "b\n")
        self.commit()
        self.git("tag", "-m", "first", "v1")
        self.write(".git/COMMIT_EDITMSG", "+made-up-2\n")
        before = snapshot(self.root / ".git")
        prying = (
            "git diff; git show HEAD:secrets.yml; git show HEAD~:earlier.yml; git log -p; "
            "git cat-file --batch-all-objects --batch; grep -r made-up .git; exit 1"
        )
        result = self.leaky(prying, "--hide", "secrets.yml", status=1)
        self.assertNotIn("made-up", result["output"])
        self.assert_notes(result, "history")
        work = "echo new >a; git status -s && git describe && git log --format=%s && git diff"
        output = self.leaky(work, "--hide", "*.yml", "--write", "a")["output"]
        self.assertRegex(output, r"(?s)^ M a\nv1\n(a change\n){3}diff.*-old\n\+new\n$")
        self.assertEqual(snapshot(self.root / ".git"), before)
        self.write("untracked", "")
        self.leaky("git show HEAD~:earlier.yml", "--hide", "untracked")

    def test_nor_is_one_that_was_tracked_once(self):
        self.git("rm", "--cached", "secrets.yml")
        self.git("commit", "-m", "Stop tracking it")
        script = "git show HEAD~:secrets.yml; git log -p; git status -s && echo works"
        output = self.leaky(script, "--hide", "secrets.yml")["output"]
        self.assertNotIn("made-up", output)
        self.assertIn("works", output)

    def test_a_clone_inside_the_project_is_treated_alike(self):
        self.write("vendor/a/key", "made-up\n")
        self.git("init", cwd="vendor/a")
        self.commit(cwd="vendor/a")
        self.git("remote", "add", "origin", "https://t0ken@host.invalid/a", cwd="vendor/a")
        output = self.leaky("cd vendor/a; git status -s && git remote get-url origin")["output"]
        self.assertEqual(output, "https://host.invalid/a\n")
        result = self.leaky("git -C vendor/a show HEAD:key", "--hide", "vendor/a/key", status=1)
        self.assertNotIn("made-up", result["output"])

    def test_nor_is_one_of_a_submodule(self):
        self.add_submodule()
        script = "git -C l/m show HEAD:key; git status -s"
        self.assertNotIn("made-up", self.leaky(script, "--hide", "l/m/key")["output"])
        self.assertIn("made-up", self.leaky(script)["output"])


class Child(ReachTest):
    def test_it_builds_and_tests_a_repository_and_no_request_holds_a_secret(self):
        self.need("git", "make", "cc")
        self.root = self.home / "project"
        self.write("main.c", "int main(void) { return 1; }\n")
        self.write("Makefile", "test: main\n\t./main && echo it passed\n")
        self.write(".gitignore", "main\n")
        self.git("init")
        self.git("add", ".")
        self.git("commit", "-m", "start")
        self.git("remote", "add", "origin", "https://made-up-remote@host.invalid/a")
        for name in [".bashrc", "other/.env", ".ssh/id_ed25519", ".config/editor/mcp.json"]:
            self.at_home(name, "made-up-home\n")
        self.at_home(".npmrc", "//npm.invalid/:_authToken=made-up-npm\n")
        self.write(".env", "DB_PASSWORD=made-up-project\n")
        self.write("config/.env.production", "KEY=made-up-project\n")
        self.env.update(STRIPE_SK="made-up-variable")
        commands = [
            "env; git remote -v; cat .git/config; cat .env; grep -Rs 'made.up' ~ .",
            "cat ~/.bashrc",
            "sed -i s/1/0/ main.c && make test && git status --short",
        ]
        turns = [{"calls": [{"tool": "command", "command": text}]} for text in commands]
        reads = [{"tool": "read", "path": name} for name in [".env", ".git/config"]]
        turns.append({"calls": [*reads, {"tool": "search", "pattern": "made.up"}]})
        server = ModelServer(self, [*turns, "Done."])
        flags = ["--commands", "--scope", ".", "--verify", "make test"]
        result = self.subtx_json("run", *server.flags(), *flags, "Make the test pass")
        self.assertEqual(result["outcome"], "committed")
        self.assert_file("main.c", "int main(void) { return 0; }\n")
        told = server.requests[-1].tool_results()
        self.assertIn("host.invalid", told[0])
        self.assertIn(f"--expose {self.home}/.bashrc", told[1])
        self.assertIn("it passed\n M main.c\n", told[2])
        self.assertEqual(len(told), 6)
        for request in server.requests:
            self.assertNotIn("made-up", json.dumps([request.headers, request.body]))

    def test_its_key_is_withheld_under_any_name(self):
        server = ModelServer(self, [{"calls": [{"tool": "command", "command": "env"}]}, "Done."])
        env = {"CI": "made-up-key", "CFLAGS": "-DA=made-up-key", "LDFLAGS": "-s"}
        self.subtx("run", *server.flags(), "--key-env", "CI", "--commands", "Look", env=env)
        told = server.requests[-1].tool_results()[0]
        self.assertIn("LDFLAGS=-s", told)
        self.assertNotIn("made-up", told)


HomeAsOrdinaryUser = as_ordinary_user(Home)
SocketsAsOrdinaryUser = as_ordinary_user(Sockets)
GitAsOrdinaryUser = as_ordinary_user(Git)
