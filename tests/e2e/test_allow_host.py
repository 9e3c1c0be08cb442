"""--allow-host, with real clients. Every address here is a test's own server on loopback."""

import io
import json
import os
import socket
import tarfile

from support.harness import PATIENCE_S, wait_until
from support.mcp_client import ServerTest
from support.sandbox import SandboxTest, as_ordinary_user
from support.web import Site, UsersProxy, make_certificate

# Sends its input to the proxy, and prints all that comes back.
RAW = """
import os, socket, sys
proxy = socket.create_connection(("127.0.0.1", int(os.environ["http_proxy"].split(":")[2])))
proxy.sendall(sys.stdin.buffer.read())
proxy.shutdown(socket.SHUT_WR)
sys.stdout.buffer.write(proxy.makefile("rb").read())
"""

REAIM = """
import ctypes, os, socket, sys
proxy = socket.create_connection(("127.0.0.1", int(os.environ["http_proxy"].split(":")[2])))
proxy.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
ctypes.CDLL(None).connect(proxy.fileno(), bytes(16), 16)  # AF_UNSPEC disconnects
sys.exit(proxy.connect_ex(("127.0.0.1", int(sys.argv[1]))) == 0)
"""


class HostTest(SandboxTest):
    def setUp(self):
        super().setUp()
        self.need("curl")
        self.site = Site(self)
        self.other = Site(self)
        self.allow = ["--allow-host", self.site.host]

    def secure_site(self):
        certificate = make_certificate(self.base)
        self.write("trusted.txt", certificate.read_text().partition("END PRIVATE KEY-----\n")[2])
        return Site(self, certificate)

    def refusal_of(self, host):
        return f"{host} was refused; --allow-host {host} lets it through"


class Basics(HostTest):
    def test_only_the_named_host_and_port_pass(self):
        script = f"curl -s {self.other.url} {self.other.url}/again {self.site.url}"
        result = self.exec(script, *self.allow)
        self.assertTrue(result["output"].endswith("welcome\n"), result)
        self.assertEqual(result["notes"], [self.refusal_of(self.other.host)])
        self.exec(f"curl -s --noproxy '*' {self.site.url}", *self.allow, status=1)
        self.assertEqual((len(self.site.requests), self.other.requests), (1, []))

    def test_naming_localhost_names_loopback(self):
        name = f"localhost:{self.site.port}"
        script = f"curl -s {name} localhost:{self.other.port} >/dev/null; curl -sf {name}"
        self.assertEqual(self.exec(script, "--allow-host", name)["output"], "welcome\n")
        self.exec(f"curl -sf Docs.localhost.:{self.site.port}", "--allow-host", "*.localhost")
        self.assertEqual((len(self.site.requests), self.other.requests), (3, []))


BasicsAsOrdinaryUser = as_ordinary_user(Basics)


class Requests(HostTest):
    def raw(self, text):
        return self.subtx_json("exec", *self.allow, "--", "python3", "-c", RAW, input=text)

    def test_a_name_for_a_local_address_needs_that_address_named(self):
        if os.geteuid() != 0 or self.subtx("-m", "true", program="unshare", status=None).returncode:
            self.skipTest("only root can have a list of hosts of its own")
        hosts = self.write(self.base / "hosts", "127.0.0.1 docs.test\n")

        def fetch(*flags):
            return self.subtx("-m", "sh", "-c", f'mount --bind {hosts} /etc/hosts && exec "$@"',
                              "sh", self.program, "exec", *flags, "--", "curl", "-s",
                              f"docs.test:{self.site.port}", program="unshare").stdout

        self.assertIn(f"local address; --allow-host {self.site.host} lets",
                      fetch("--allow-host", "docs.test", "--allow-host", "localhost"))
        self.assertEqual(self.site.requests, [])
        self.assertEqual(fetch("--allow-host", "docs.test", *self.allow), "welcome\n")

    def test_no_request_rides_behind_an_allowed_one(self):
        result = self.raw(f"GET {self.site.url} HTTP/1.1\r\nHost: other\r\n\r\n"
                          f"GET {self.other.url}/second HTTP/1.1\r\n\r\n")
        self.assertIn("Connection: close", result["output"])
        seen = [(path, headers["Host"]) for path, headers in self.site.requests]
        self.assertEqual((seen, self.other.requests), ([("/", self.site.host)], []))

    def test_unclear_requests_are_refused(self):
        post = f"POST {self.site.url} HTTP/1.1\r\n"
        for text, cause in [
            (post + "Content-Length: 1\r\nTransfer-Encoding: chunked\r\n\r\n", "length"),
            (post + "Long: " + "x" * 70000, "64 KiB"),
            (f"CONNECT 127.1:{self.site.port} HTTP/1.1\r\n\r\n", "spelling"),
        ]:
            result = self.raw(text)
            self.assertIn("400 Bad Request", result["output"])
            self.assertIn(cause, result["notes"][0])

    def test_a_connection_to_the_proxy_cannot_be_aimed_elsewhere(self):
        self.subtx("exec", *self.allow, "--", "python3", "-c", REAIM, self.other.port)
        self.assertEqual(self.other.requests, [])

    def test_large_bodies_pass_whole_both_ways(self):
        self.write("body", os.urandom(3 << 20))
        secure = self.secure_site()
        post = "curl -s --cacert trusted.txt --data-binary @body"
        self.exec(f"{post} {self.site.url} | cmp - body && {post} {secure.url} | cmp - body && "
                  f"{post} -H Transfer-Encoding:chunked {self.site.url} | cmp - body",
                  *self.allow, "--allow-host", secure.host)

    def test_more_connections_than_are_served_at_once_all_pass(self):
        script = ("curl --no-progress-meter --parallel --parallel-immediate --parallel-max 300 "
                  f"'{self.site.url}/?[1-300]'")
        self.assertEqual(self.exec(script, *self.allow)["output"], "welcome\n" * 300)

    def test_notes_are_bounded_and_keep_no_secret(self):
        script = f"curl -so /dev/null http://$A_TOKEN.localhost:{self.other.port} " \
                 f"'http://n[1-40].localhost:{self.other.port}'"
        result = self.exec(script, *self.allow, "--env", "A_TOKEN", env={"A_TOKEN": "Dummy0123456"})
        self.assertEqual(len(result["notes"]), 21)
        self.assertIn("[$A_TOKEN].localhost", result["notes"][0])
        self.assertIn("not listed", result["notes"][-1])

    def silent_server(self):
        server = socket.create_server(("127.0.0.1", 0))
        self.addCleanup(server.close)
        server.settimeout(PATIENCE_S)
        return server, f"127.0.0.1:{server.getsockname()[1]}"

    def test_a_silent_server_does_not_hold_up_the_deadline(self):
        _, host = self.silent_server()
        result = self.exec(f"curl -s {host}", "--allow-host", host, "--command-timeout", "0.3",
                           status=None)
        self.assertEqual(result["error"]["code"], "command_timeout")

    def test_the_proxy_dies_with_subtx(self):
        server, host = self.silent_server()
        process = self.start_exec(f"curl -s {host}", "--allow-host", host)
        with server.accept()[0] as connection:
            connection.settimeout(PATIENCE_S)
            self.assertIn(b"GET", connection.recv(4096))
            process.kill()
            self.assertEqual(connection.recv(1), b"")
            # A proxy that had only passed on the end of curl would take this.
            with self.assertRaises(ConnectionError):
                wait_until(lambda: not connection.send(b"x"), "the end of the proxy")


class Tools(HostTest):
    """The user's settings name `other` as a proxy, or none at all."""

    def test_npm_installs_a_package(self):
        self.need("npm")
        site = self.secure_site()
        manifest = {"name": "tiny", "version": "1.0.0"}
        text, packed = json.dumps(manifest).encode(), io.BytesIO()
        with tarfile.open(fileobj=packed, mode="w:gz") as archive:
            entry = tarfile.TarInfo("package/package.json")
            entry.size = len(text)
            archive.addfile(entry, io.BytesIO(text))
        version = {**manifest, "dist": {"tarball": f"{site.url}/tiny.tgz"}}
        site.pages["/tiny.tgz"] = packed.getvalue()
        site.pages["/tiny"] = json.dumps({"name": "tiny", "versions": {"1.0.0": version}}).encode()
        (self.home / ".npmrc").write_text(
            f"registry={site.url}\nhttps-proxy={self.other.url}\nnoproxy=127.0.0.1\n"
            "audit=false\nupdate-notifier=false\nfetch-retries=0\n")
        self.write("package.json", "{}")
        self.exec("npm install --cafile trusted.txt tiny", "--scope", ".",
                  "--allow-host", site.host, env={"NO_PROXY": "*"})
        self.assert_file("node_modules/tiny/package.json", text)

    def test_git_fetches(self):
        site = self.secure_site()
        origin = self.base / "origin"
        self.git("init", "-q", origin)
        (origin / "file").write_text("fetched\n")
        for words in ["add file", "commit -qm first", "update-server-info"]:
            self.git("-C", origin, *words.split())
        for path in filter(os.path.isfile, (origin / ".git").rglob("*")):
            site.pages[f"/{path.relative_to(origin)}"] = path.read_bytes()
        (self.home / ".gitconfig").write_text(
            f'[http]\nproxy = {self.other.url}\n[http "{site.url}"]\nproxy =\n')
        script = ("export GIT_SSL_CAINFO=$PWD/trusted.txt; cd ${TMPDIR:-/tmp} && "
                  f"git clone -q {site.url}/.git clone && cat clone/file")
        result = self.exec(script, "--allow-host", site.host, env={"no_proxy": "127.0.0.1"})
        self.assertEqual(result["output"], "fetched\n")
        self.assertIn(self.refusal_of(site.host), self.exec(script, *self.allow, status=1)["notes"])
        self.git("init")
        self.git("config", f"http.{site.url}.proxy", self.other.url)
        script = f"GIT_SSL_CAINFO=trusted.txt git ls-remote {site.url}/.git"
        self.assertIn("HEAD", self.exec(script, "--allow-host", site.host)["output"])


class OwnProxy(HostTest):
    def setUp(self):
        super().setUp()
        self.proxy = UsersProxy(self, "me:dummy@pass")
        url = f"http://me:dummy%40pass@{self.proxy.host}/"
        self.env.update(http_proxy=url, HTTPS_PROXY=url)

    def test_allowed_requests_go_through_it_and_its_login_stays_outside(self):
        secure = self.secure_site()
        result = self.exec(
            f"env; curl -si --cacert trusted.txt {self.site.url} {secure.url} {self.other.url} "
            f"{self.site.url}/down",
            *self.allow, "--allow-host", secure.host, "--env", "http_proxy")
        self.assertEqual(self.proxy.requests, [
            f"GET {self.site.url}/", f"CONNECT {secure.host}", f"GET {self.site.url}/down"])
        self.assertEqual(result["output"].count("welcome"), 2)
        self.assertIn(" 503 ", result["output"])
        for secret in ["dummy", self.proxy.token, "[$http_proxy]"]:
            self.assertNotIn(secret, json.dumps(result))

    def test_no_proxy_exempts_a_host(self):
        self.exec(f"curl -sf {self.site.url}", *self.allow, env={"no_proxy": "a, 127.0.0.0/8"})
        self.assertEqual((self.proxy.requests, len(self.site.requests)), ([], 1))

    def test_localhost_is_this_machine(self):
        self.exec(f"curl -sf localhost:{self.site.port}", "--allow-host", "localhost")
        self.assertEqual((self.proxy.requests, len(self.site.requests)), ([], 1))

    def test_one_that_cannot_be_used_is_named_and_not_passed_by(self):
        for scheme, cause in [("http", "answered 407"), ("socks5", "http://[USER")]:
            result = self.exec(f"curl -s {self.site.url}", *self.allow,
                               env={"http_proxy": f"{scheme}://me:dummy@{self.proxy.host}"})
            self.assertIn(cause, result["notes"][0])
            self.assertNotRegex(json.dumps(result), "dummy|Basic")
        self.assertEqual(self.site.requests, [])


class Settings(HostTest):
    def test_a_bad_value_gets_its_cure(self):
        for value, cure in [("https://me:dummy@localhost:8/a", "write localhost:8"),
                            ("localhost,::1", "repeat it"), ("*", "--net"), ("127.1", "such as"),
                            ("127.0.0.0/8", "such as"), ("localhost:99999", "such as")]:
            error = self.subtx("exec", "--allow-host", value, "--", "true", status=2).stderr
            self.assertIn(cure, error)
            self.assertNotIn("dummy", error)
        self.assertIn("one of", self.subtx("exec", "--net", *self.allow, "true", status=2).stderr)

    def test_what_a_command_reads_can_leak(self):
        self.write(".env", "KEY=dummy-value\n")
        self.assertNotIn("dummy-value", self.exec("cat .env", *self.allow, status=1)["output"])

    def test_the_config_names_hosts_for_a_project(self):
        config = self.home / ".config/subtx/config.json"
        config.parent.mkdir(parents=True)
        entry = {"allow_hosts": [self.site.host]}
        config.write_text(json.dumps({"projects": {str(self.root): entry}}))
        self.exec(f"curl -sf {self.site.url} && curl -sf {self.other.url}",
                  "--allow-host", self.other.host)

    def test_a_draft_keeps_its_hosts(self):
        fetch = f"curl -sf {self.site.url}"
        draft = self.exec("echo a >a", "--scope", ".", "--review", "--verify", fetch, *self.allow,
                          status=None)["id"]
        self.exec(fetch, "--in", draft)
        self.write("b", "so that it is verified again")
        self.subtx("accept", draft)
        self.assertEqual(len(self.site.requests), 3)

    def test_the_flag_narrows_the_whole_network_of_earlier_work_and_the_config_does_not(self):
        self.write(self.home / ".config/subtx/config.json",
                   json.dumps({"projects": {str(self.root): {"allow_hosts": [self.site.host]}}}))
        draft = self.exec("echo a >a", "--scope", ".", "--review", "--net", status=None)["id"]
        fetch = f"curl -s {self.other.url}"
        self.assertEqual(self.exec(fetch, "--in", draft)["output"], "welcome\n")
        refusal = self.refusal_of(self.other.host)
        self.assertIn(refusal, self.exec(fetch, "--in", draft, *self.allow)["output"])
        self.assertEqual(len(self.other.requests), 1)

    def test_a_child_is_told_what_was_refused(self):
        call = {"tool": "command", "command": f"curl -so /dev/null {self.other.url}"}
        result = self.apply([call], *self.allow)
        self.assertIn("note: " + self.refusal_of(self.other.host), json.dumps(result["results"]))


class Models(HostTest, ServerTest):
    def test_a_person_resumes_with_the_hosts_and_a_model_cannot(self):
        turn = {"calls": [{"tool": "command", "command": f"curl -s {self.site.url}"}]}
        model = self.script(turn, "Done.")
        first = self.subtx_json("run", "--scope", ".", "--commands", "--max-steps", "1",
                                *self.allow, *model, "fetch", status=1)["id"]
        self.subtx("resume", first, "again", "--max-steps", "1", *model, status=1)
        self.assertEqual(len(self.site.requests), 2)
        client = self.serve("--scope", ".", "--commands", "--allow-host", self.other.host, *model)
        result = client.call("resume", id=first, message="again")
        self.assertIn(self.refusal_of(self.site.host), result["notes"])
        refusal = client.refusal("exec", command="true", allow_hosts=[self.site.host])
        self.assertIn("allow_hosts", refusal["message"])
        self.assertEqual(len(self.site.requests), 2)

    def test_the_flag_narrows_the_whole_network_of_resumed_work(self):
        turn = {"calls": [{"tool": "command", "command": f"curl -s {self.other.url}"}]}
        model = ["--max-steps", "1", *self.script(turn, "Done.")]
        first = self.subtx_json("run", "--scope", ".", "--commands", "--net", *model, "fetch",
                                status=1)["id"]
        result = self.subtx_json("resume", first, "again", *self.allow, *model, status=1)
        self.assertIn(self.refusal_of(self.other.host), result["notes"])
        self.assertEqual(len(self.other.requests), 1)
