"""A Hub on loopback, with just what the real clients ask for when they download and upload."""

import base64
import hashlib
import json
import re
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, unquote, urlsplit

COMMIT = "a" * 40
TOKEN, OWNER = "hf_loopback", "acme"
UPLOAD = re.compile(r"/api/models/([^/]+/[^/]+)/(preupload|commit)/main")
FILE = re.compile(r"/(?:datasets/)?([^/]+/[^/]+)/resolve/([^/]+)/(.+)")
API = re.compile(
    r"/api/(?:models|datasets)/([^/]+/[^/]+)(?:/(revision|tree|paths-info)/([^/]+))?(.*)"
)


def describe(path, name):
    content = path.read_bytes()
    oid = hashlib.sha1(content).hexdigest()
    return {"type": "file", "path": name, "size": len(content), "oid": oid}


class Handler(BaseHTTPRequestHandler):
    commit = COMMIT

    def log_message(self, *_):
        pass

    def reply(self, body, status=200, **headers):
        body = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(status)
        for name, value in {
            "Content_Length": len(body),
            "X_Repo_Commit": self.commit,
            **headers,
        }.items():
            self.send_header(name.replace("_", "-"), str(value))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)

    def create(self, asked):
        server, repo = self.server, f"{asked.get('organization') or OWNER}/{asked['name']}"
        if not repo.startswith(f"{OWNER}/"):
            return self.reply({"error": "You may not write in this namespace"}, 403)
        url = {"url": f"{server.variables['HF_ENDPOINT']}/{repo}"}
        if repo in server.repositories:
            return self.reply(url, 409)
        server.repositories[repo] = server.home / "uploaded" / repo
        server.repositories[repo].mkdir(parents=True)
        if asked.get("private") or asked.get("visibility") == "private":
            server.private.add(repo)
        return self.reply(url)

    def upload(self, repo, step, body):
        if step == "preupload":
            usual = {"uploadMode": "regular", "shouldIgnore": False}
            files = [{"path": file["path"], **usual} for file in json.loads(body)["files"]]
            return self.reply({"files": files})
        if self.server.drops_commits:
            return self.connection.close()
        for line in map(json.loads, body.splitlines()):
            if line["key"] == "file":
                path = self.server.repositories[repo] / line["value"]["path"]
                path.parent.mkdir(exist_ok=True)
                path.write_bytes(base64.b64decode(line["value"]["content"]))
            elif line["key"] == "deletedFile":
                (self.server.repositories[repo] / line["value"]["path"]).unlink()
        self.server.commits.append(repo)
        url = f"{self.server.variables['HF_ENDPOINT']}/{repo}/commit/{COMMIT}"
        return self.reply({"commitUrl": url, "commitOid": COMMIT})

    def do_GET(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        path = unquote(urlsplit(self.path).path)
        if path == "/api/validate-yaml":
            errors = [{"message": reason} for reason in self.server.card_errors]
            return self.reply({"errors": errors}, 400 if errors else 200)
        if self.server.outage:
            return self.reply({"error": self.server.outage}, 400)
        if path == "/api/repos/create" or UPLOAD.fullmatch(path):
            if self.headers.get("Authorization") != f"Bearer {TOKEN}":
                return self.reply({"error": "Invalid credentials"}, 401)
            upload = UPLOAD.fullmatch(path)
            return self.upload(*upload.groups(), body) if upload else self.create(json.loads(body))
        form = parse_qs(body.decode())
        file, api = FILE.fullmatch(path), API.fullmatch(path)
        repo = match[1] if (match := file or api) else None
        if repo not in self.server.repositories:
            return self.reply({}, 404, X_Error_Code="RepoNotFound")
        root, revision = self.server.repositories[repo], file[2] if file else api[3]
        if revision not in (None, "main", COMMIT):
            tags = {hashlib.sha1(tag.encode()).hexdigest(): tag for tag in self.server.tags}
            self.commit = next((c for c, tag in tags.items() if revision in (c, tag)), None)
            if self.commit is None:
                return self.reply({}, 404, X_Error_Code="RevisionNotFound")
            root = self.server.tags[tags[self.commit]]
        files = {p.relative_to(root).as_posix(): p for p in root.rglob("*") if p.is_file()}
        if file and (found := files.get(file[3])):
            return self.reply(found.read_bytes(), ETag=describe(found, file[3])["oid"])
        if file or api[4].strip("/"):
            return self.reply({}, 404, X_Error_Code="EntryNotFound")
        if api[2] in ("tree", "paths-info"):
            wanted = form.get("paths", files)
            return self.reply([describe(files[name], name) for name in wanted if name in files])
        siblings, private = [{"rfilename": n} for n in files], repo in self.server.private
        return self.reply(
            {"id": repo, "sha": self.commit, "siblings": siblings, "private": private}
        )

    do_HEAD = do_POST = do_GET


@contextmanager
def serve(repositories, home):
    """Serve folders by repository id. The server's `variables` point a process at it."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.repositories, server.home = repositories, home
        server.commits, server.private, server.drops_commits = [], set(), False
        server.tags, server.card_errors, server.outage = {}, [], None
        server.variables = {
            "HF_ENDPOINT": f"http://127.0.0.1:{server.server_port}",
            "HF_HOME": str(home),
            "HF_TOKEN": TOKEN,
            "HF_HUB_DISABLE_XET": "1",
            "HF_HUB_DISABLE_TELEMETRY": "1",
            "HF_HUB_OFFLINE": "0",
            "HF_UPDATE_DOWNLOAD_COUNTS": "0",
        }
        # Shutting down waits for the next poll, and by default those are half a second apart.
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
