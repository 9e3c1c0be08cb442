"""Servers on loopback for commands to fetch from: a site, and a proxy such as a user may have."""

import base64
import contextlib
import http.server
import select
import socket
import ssl
import subprocess
import threading
import urllib.parse


def make_certificate(folder):
    """A file with a key, and a certificate for localhost and 127.0.0.1 that it signed."""
    path = folder / "site.pem"
    subprocess.run(
        ["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256",
         "-nodes", "-subj", "/CN=localhost", "-keyout", path, "-out", path,
         "-addext", "subjectAltName=DNS:localhost,IP:127.0.0.1"],
        check=True, capture_output=True)
    return path


class _Server(http.server.ThreadingHTTPServer):
    request_queue_size = 512

    def __init__(self, test, handler, certificate=None):
        super().__init__(("127.0.0.1", 0), handler)
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(certificate)
            self.socket = context.wrap_socket(self.socket, server_side=True)
        self.port = self.server_address[1]
        self.host = f"127.0.0.1:{self.port}"
        self.url = f"{'https' if certificate else 'http'}://{self.host}"
        self.requests = []
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        test.addCleanup(self.server_close)
        test.addCleanup(self.shutdown)


class _Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def log_message(self, *_):
        pass

    def handle(self):
        with contextlib.suppress(OSError, ValueError):  # a request that was cut short
            super().handle()

    def answer(self, status, body):
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


class _SiteHandler(_Handler):
    def do_GET(self):
        self.server.requests.append((self.path, self.headers))
        self.close_connection = False
        body = self.server.pages.get(self.path.partition("?")[0])
        self.answer(404 if body is None else 200, body or b"")

    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        while self.headers["Transfer-Encoding"] and (size := int(self.rfile.readline(), 16)):
            body += self.rfile.read(size + 2)[:-2]
        self.answer(200, body)


class Site(_Server):
    """Serves `pages`, echoes what is posted, and keeps connections open even if told not to."""

    def __init__(self, test, certificate=None):
        self.pages = {"/": b"welcome\n"}
        super().__init__(test, _SiteHandler, certificate)


class _ProxyHandler(_Handler):
    def admits(self):
        self.server.requests.append(f"{self.command} {self.path}")
        if self.headers["Proxy-Authorization"] != f"Basic {self.server.token}":
            self.answer(407, bytes(self.headers))
        elif self.path.endswith("/down"):
            self.answer(503, bytes(self.headers))
        else:
            return True
        return False

    def join(self, port, first):
        self.close_connection = True
        with socket.create_connection(("127.0.0.1", port)) as site:
            site.sendall(first)
            other = {site: self.connection, self.connection: site}
            while data := (ready := select.select(list(other), [], [])[0][0]).recv(65536):
                other[ready].sendall(data)

    def do_CONNECT(self):
        if self.admits():
            self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
            self.join(int(self.path.rpartition(":")[2]), b"")

    def do_GET(self):
        if self.admits():
            url = urllib.parse.urlsplit(self.path)
            self.join(url.port, f"GET {url.path} HTTP/1.1\r\n\r\n".encode())


class UsersProxy(_Server):
    """Wants a login, quotes the request in its error pages, and leads only to 127.0.0.1."""

    def __init__(self, test, login):
        self.token = base64.b64encode(login.encode()).decode()
        super().__init__(test, _ProxyHandler)
