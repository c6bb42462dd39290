"""A read-only Hub on loopback, with just what the real clients ask for when they download."""

import hashlib
import json
import re
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, unquote, urlsplit

COMMIT = "a" * 40
FILE = re.compile(r"/(?:datasets/)?([^/]+/[^/]+)/resolve/[^/]+/(.+)")
API = re.compile(
    r"/api/(?:models|datasets)/([^/]+/[^/]+)(?:/(revision|tree|paths-info)/[^/]+)?(.*)"
)


def describe(path):
    content = path.read_bytes()
    oid = hashlib.sha1(content).hexdigest()
    return {"type": "file", "path": path.name, "size": len(content), "oid": oid}


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def reply(self, body, status=200, **headers):
        body = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(status)
        for name, value in {
            "Content_Length": len(body),
            "X_Repo_Commit": COMMIT,
            **headers,
        }.items():
            self.send_header(name.replace("_", "-"), str(value))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)

    def do_GET(self):
        form = parse_qs(self.rfile.read(int(self.headers.get("Content-Length", 0))).decode())
        path = unquote(urlsplit(self.path).path)
        file, api = FILE.fullmatch(path), API.fullmatch(path)
        repo = match[1] if (match := file or api) else None
        if repo not in self.server.repositories:
            return self.reply({}, 404, X_Error_Code="RepoNotFound")
        files = {path.name: path for path in self.server.repositories[repo].iterdir()}
        if file and file[2] in files:
            return self.reply(files[file[2]].read_bytes(), ETag=describe(files[file[2]])["oid"])
        if file or api[3].strip("/"):
            return self.reply({}, 404, X_Error_Code="EntryNotFound")
        if api[2] in ("tree", "paths-info"):
            wanted = form.get("paths", files)
            return self.reply([describe(files[name]) for name in wanted if name in files])
        return self.reply(
            {"id": repo, "sha": COMMIT, "siblings": [{"rfilename": n} for n in files]}
        )

    do_HEAD = do_POST = do_GET


@contextmanager
def serve(repositories, home):
    """Serve folders by repository id, and yield the variables that point a process at them."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.repositories = repositories
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield {
                "HF_ENDPOINT": f"http://127.0.0.1:{server.server_port}",
                "HF_HOME": str(home),
                "HF_HUB_DISABLE_XET": "1",
                "HF_HUB_DISABLE_TELEMETRY": "1",
                "HF_HUB_OFFLINE": "0",
                "HF_UPDATE_DOWNLOAD_COUNTS": "0",
            }
        finally:
            server.shutdown()
