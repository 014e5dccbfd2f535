"""A Hugging Face Hub on loopback, which serves folders as models. See the `hub` fixture."""

import hashlib
import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import unquote, urlsplit

COMMIT = "c0ffee" + "0" * 34
TOKEN = "hf_mock"
FILE = re.compile(r"/(?P<name>.+?)/resolve/[^/]+/(?P<path>.+)")
API = re.compile(r"/api/models/(?P<name>.+?)(/(?P<verb>revision|tree)/[^/]+/?(?P<path>.*))?")


class MockHub(ThreadingHTTPServer):
    def __init__(self, home):
        super().__init__(("127.0.0.1", 0), Handler)
        self.home, self.cache = Path(home), Path(home) / "hub"
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.models = {}  # each name's folder
        self.gated = set()  # the names that only TOKEN opens
        self.failures = {}  # a pattern of paths, and the status that they get
        self.requests = []  # each one's method and path

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def publish(self, name, folder, gated=False):
        self.models[name] = Path(folder)
        if gated:
            self.gated.add(name)
        return name

    def fail(self, status, paths=""):
        """From now on, requests whose path has that pattern get that status."""
        self.failures[paths] = status

    @property
    def environment(self):
        """The variables that lead another process here."""
        places = {"HF_ENDPOINT": self.url, "HF_HOME": self.home, "HF_HUB_CACHE": self.cache}
        flags = {"HF_HUB_OFFLINE": "0", "HF_HUB_DISABLE_XET": "1", "HF_TOKEN": "", "no_proxy": "*"}
        return {name: str(place) for name, place in places.items()} | flags

    def replace_the_hub(self, monkeypatch):
        """For this process, whose libraries have read the environment already."""
        import huggingface_hub
        from huggingface_hub import constants, hf_api

        for name, value in self.environment.items():
            monkeypatch.setenv(name, value)
        template = constants.HUGGINGFACE_CO_URL_TEMPLATE.replace(constants.ENDPOINT, self.url)
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setattr(constants, "ENDPOINT", self.url)
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(self.cache))
        monkeypatch.setattr(constants, "HF_TOKEN_PATH", str(self.home / "token"))
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        monkeypatch.setattr(hf_api.api, "endpoint", self.url)
        monkeypatch.setattr("transformers.utils.hub._hf_api", huggingface_hub.HfApi(self.url))
        huggingface_hub.close_session()


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        path = unquote(urlsplit(self.path).path)
        self.server.requests.append((self.command, path))
        status, headers, body = self.answer(path)
        self.send_response(status)
        for name, value in {**headers, "Content-Length": len(body)}.items():
            self.send_header(name, str(value))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)

    do_HEAD = do_POST = do_GET

    def answer(self, path):
        hub, request = self.server, API.fullmatch(path) or FILE.fullmatch(path)
        for pattern, status in hub.failures.items():
            if re.search(pattern, path):
                return status, {}, b""
        token = self.headers.get("Authorization", "").removeprefix("Bearer ")
        if token not in ("", TOKEN):
            return 401, {"X-Error-Message": "Invalid credentials in Authorization header"}, b""
        if not request or request["name"] not in hub.models:
            return 401, {"X-Error-Code": "RepoNotFound"}, b""
        folder = hub.models[request["name"]]
        files = {f.relative_to(folder).as_posix(): f for f in folder.rglob("*") if f.is_file()}
        if request.re is API:
            return 200, {}, json.dumps(listing(request, files)).encode()
        if request["name"] in hub.gated and not token:
            return 401, {"X-Error-Code": "GatedRepo"}, b""
        if request["path"] not in files:
            return 404, {"X-Repo-Commit": COMMIT, "X-Error-Code": "EntryNotFound"}, b""
        file = files[request["path"]]
        return 200, {"X-Repo-Commit": COMMIT, "ETag": f'"{digest(file)}"'}, file.read_bytes()

    def log_message(self, *_):
        pass


def listing(request, files):
    if request["verb"] != "tree":
        return {"id": request["name"], "sha": COMMIT, "siblings": [{"rfilename": f} for f in files]}
    return [
        {"type": "file", "path": name, "size": file.stat().st_size, "oid": digest(file)}
        for name, file in files.items()
        if name.startswith(request["path"])
    ]


def digest(file):
    return hashlib.sha1(file.read_bytes()).hexdigest()
