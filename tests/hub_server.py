"""A small Hugging Face Hub on the loopback address, for the real client to push to and load from.

The client reads `HF_ENDPOINT` when it is imported, so run it in a subprocess with `env=hub.env`.
"""

import base64
import hashlib
import json
import os
import re
import threading
from contextlib import contextmanager
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import PurePosixPath
from urllib.parse import parse_qs, unquote, urlsplit

USER = "tester"
API = r"/api/(?P<kind>model|dataset|space)s/(?P<name>[^/]+/[^/]+)"
WEB = r"/(?:(?P<kind>dataset|space)s/)?(?P<name>[^/]+/[^/]+)"


def digest(content):
    return hashlib.sha256(content).hexdigest()


@dataclass
class Repo:
    name: str
    private: bool
    files: dict = field(default_factory=dict)

    @property
    def sha(self):
        return digest(repr([(path, digest(content)) for path, content in sorted(self.files.items())]).encode())[:40]

    def entries(self):
        entries = {}
        for path, content in sorted(self.files.items()):
            for folder in map(str, PurePosixPath(path).parents[:-1]):
                entries[folder] = {"type": "directory", "path": folder, "oid": self.sha, "size": 0}
            entries[path] = {"type": "file", "path": path, "oid": digest(content)[:40], "size": len(content)}
        return entries


class Hub(ThreadingHTTPServer):
    def __init__(self, home):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.repos = {}
        self.blobs = {}
        inherited = re.compile(r"(?!HF_|HUGGING|TRANSFORMERS_|.*_PROXY$)", re.IGNORECASE)
        self.env = {key: value for key, value in os.environ.items() if inherited.match(key)} | {
            "HF_ENDPOINT": self.url,
            "HF_HOME": str(home),
            "HF_TOKEN": "hf_dummy",
            "HF_UPDATE_DOWNLOAD_COUNTS": "0",
            "HF_HUB_DISABLE_TELEMETRY": "1",
            "HF_HUB_DISABLE_XET": "1",
            # Whatever the client would send to another host (the dataset viewer's, say) is refused here instead.
            "http_proxy": self.url,
            "https_proxy": self.url,
            "no_proxy": "127.0.0.1,localhost",
        }

    def files(self, repo_id, repo_type="model"):
        """Return a repository's files, as path to content."""
        return dict(self.repos[repo_type, repo_id].files)


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *args):
        pass

    def route(self):
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        address = urlsplit(self.path)
        self.query = parse_qs(address.query)
        for methods, pattern, action in ROUTES:
            match = re.fullmatch(pattern, unquote(address.path))
            if match and self.command in methods and not address.netloc:
                arguments = match.groupdict()
                if "name" in arguments:
                    arguments["repo"] = self.server.repos.get((arguments.pop("kind") or "model", arguments.pop("name")))
                    if arguments["repo"] is None:
                        return self.missing("RepoNotFound")
                return action(self, **arguments)
        return self.missing("NoSuchRoute")

    do_GET = do_HEAD = do_POST = do_PUT = route

    def reply(self, content, status=200, headers=()):
        content = content if isinstance(content, bytes) else json.dumps(content).encode()
        self.send_response(status)
        for key, value in {"Content-Length": len(content), **dict(headers)}.items():
            self.send_header(key, str(value))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(content)

    def missing(self, code, headers=()):
        self.reply({"error": code}, 404, {"X-Error-Code": code, **dict(headers)})

    def create(self):
        request = json.loads(self.body)
        kind, name = request.get("type") or "model", f"{request.get('organization') or USER}/{request['name']}"
        status = 409 if (kind, name) in self.server.repos else 200
        private = bool(request.get("private")) or request.get("visibility") == "private"
        self.server.repos.setdefault((kind, name), Repo(name, private))
        self.reply({"url": f"{self.server.url}/{'' if kind == 'model' else f'{kind}s/'}{name}"}, status)

    def preupload(self, repo):
        paths = [file["path"] for file in json.loads(self.body)["files"]]
        modes = {path: "lfs" if path.endswith((".parquet", ".safetensors", ".bin")) else "regular" for path in paths}
        self.reply({"files": [{"path": p, "uploadMode": mode, "shouldIgnore": False} for p, mode in modes.items()]})

    def batch(self, repo):
        objects = json.loads(self.body)["objects"]
        for blob in objects:
            blob["actions"] = {"upload": {"href": f"{self.server.url}/blobs/{blob['oid']}"}}
        self.reply({"transfer": "basic", "objects": objects})

    def store(self):
        self.server.blobs[digest(self.body)] = self.body
        self.reply({})

    def commit(self, repo):
        for line in map(json.loads, self.body.splitlines()):
            action, value = line["key"], line["value"]
            if action == "file":
                repo.files[value["path"]] = base64.b64decode(value["content"])
            elif action == "lfsFile":
                repo.files[value["path"]] = self.server.blobs[value["oid"]]
            elif action in ("deletedFile", "deletedFolder"):
                repo.files = {p: c for p, c in repo.files.items() if not PurePosixPath(p).is_relative_to(value["path"])}
        self.reply({"commitOid": repo.sha, "commitUrl": f"{self.server.url}/{repo.name}/commit/{repo.sha}"})

    def info(self, repo):
        siblings = [{"rfilename": path} for path in repo.files]
        self.reply({"id": repo.name, "sha": repo.sha, "private": repo.private, "siblings": siblings})

    def tree(self, repo, path):
        entries, folder = repo.entries(), PurePosixPath(path or ".")
        if path and entries.get(path, {}).get("type") != "directory":
            return self.missing("EntryNotFound")
        depth = None if self.query.get("recursive", [""])[0].lower() in ("true", "1") else 1
        return self.reply([entry for name, entry in entries.items() if folder in PurePosixPath(name).parents[:depth]])

    def paths_info(self, repo):
        entries = repo.entries()
        self.reply([entries[path] for path in parse_qs(self.body.decode()).get("paths", []) if path in entries])

    def resolve(self, repo, path):
        headers = {"X-Repo-Commit": repo.sha}
        if path not in repo.files:
            return self.missing("EntryNotFound", headers)
        content = repo.files[path]
        headers["ETag"] = f'"{digest(content)}"'
        if span := re.fullmatch(r"bytes=(\d+)-(\d*)", self.headers.get("Range", "")):
            start, last = int(span[1]), min(int(span[2] or len(content)), len(content) - 1)
            headers["Content-Range"] = f"bytes {start}-{last}/{len(content)}"
            return self.reply(content[start : last + 1], 206, headers)
        return self.reply(content, headers=headers)


ROUTES = [
    ("POST", "/api/repos/create", Handler.create),
    ("POST", "/api/validate-yaml", lambda handler: handler.reply({})),
    ("GET", "/api/whoami-v2", lambda handler: handler.reply({"name": USER, "type": "user", "orgs": []})),
    ("POST", API + "/preupload/[^/]+", Handler.preupload),
    ("POST", API + "/commit/[^/]+", Handler.commit),
    ("POST", API + "/paths-info/[^/]+", Handler.paths_info),
    ("GET", API + "(?:/revision/[^/]+)?", Handler.info),
    ("GET", API + "/tree/[^/]+(?:/(?P<path>.*))?", Handler.tree),
    ("POST", WEB + r"\.git/info/lfs/objects/batch", Handler.batch),
    ("PUT", "/blobs/[0-9a-f]+", Handler.store),
    ("GET HEAD", WEB + "/resolve/[^/]+/(?P<path>.+)", Handler.resolve),
]


@contextmanager
def serving(server):
    """Run a `socketserver` server in a thread for the length of the block."""
    with server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


def loopback_hub(tmp_path):
    """Serve an empty Hub, as a context manager that yields the `Hub`."""
    return serving(Hub(tmp_path / "hf_home"))
