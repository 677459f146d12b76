"""What leaves the machine, and what the user is told when a download is refused."""

import os
import shutil
import sys
from http.server import BaseHTTPRequestHandler, HTTPServer
from threading import Thread

import pytest

from recipe_helpers import TONELID, call
from test_encoder import tiny  # noqa: F401

COMMIT = "a" * 40


def newcomer(home):
    """An environment without this process's switches, or those by which libraries notice CI and keep quiet."""
    return {"HOME": str(home), "PATH": os.environ["PATH"]}


@pytest.mark.parametrize("caller", ["command", "python"])
def test_a_cached_encoder_opens_no_connection_and_leaves_no_trace(tiny, stored, tmp_path, caller):  # noqa: F811
    if not shutil.which("strace") and not os.environ.get("CI"):
        pytest.skip("only strace sees the connections of native code")
    home, trace = tmp_path / "home", tmp_path / "trace"
    home.mkdir()
    script = "import sys, tonelid; print(tonelid.Identifier(sys.argv[1]).identify(sys.argv[2]).language)"
    words = [TONELID, "identify", "--model"] if caller == "command" else [sys.executable, "-c", script]
    strace = ["strace", "-f", "--seccomp-bpf", "-o", trace, "-e", "trace=connect,sendto,sendmsg,sendmmsg"]
    strace += ["-e", "inject=connect:error=ENETUNREACH"]  # so that a failing test sends nothing either
    shutil.copy(stored / "cmn.flac", tmp_path / "clip.flac")
    environment = newcomer(home) | {"HF_HUB_CACHE": str(tiny.parents[2])}
    assert "cmn" in call(*strace, *words, stored / "encoder", tmp_path / "clip.flac", env=environment).stdout
    assert [line for line in trace.read_text().splitlines() if "AF_INET" in line] == []
    assert {path.parent for path in home.rglob("*") if path.is_file()} == {home / ".cache" / "tonelid"}


class Hub(BaseHTTPRequestHandler):
    """Answers as Hugging Face does, for a repository named after its fault."""

    def do_HEAD(self):
        self.server.requests.append(self.headers)
        fault = self.path.split("/")[2]
        if fault == "pickled" and self.path.endswith("/config.json"):
            status, code = 200, ""
        else:
            refusals = {"gated": (401, "GatedRepo"), "missing": (401, "RepoNotFound"), "unauthorized": (401, "")}
            status, code = refusals.get(fault, (404, "EntryNotFound"))
        self.send_response(status)
        for name, value in {"X-Error-Code": code, "X-Repo-Commit": COMMIT, "ETag": "b", "Content-Length": 2}.items():
            self.send_header(name, value)
        self.end_headers()

    def do_GET(self):
        self.do_HEAD()
        self.wfile.write(b"{}")


@pytest.fixture
def hub():
    with HTTPServer(("127.0.0.1", 0), Hub) as server:
        server.requests = []
        Thread(target=server.serve_forever).start()
        yield server
        server.shutdown()


@pytest.mark.parametrize(
    ("fault", "token", "cause"),
    [
        ("gated", "", "accept its terms"),
        ("gated", "chosen", "accept its terms"),
        ("missing", "", "check its name"),
        ("pickled", "", "pytorch_model.bin"),
        ("empty", "", "no config.json"),
    ],
)
def test_a_refused_download_gives_its_cause_and_says_nothing_of_the_user(hub, tmp_path, fault, token, cause):
    (tmp_path / "token").write_text("saved")
    environment = newcomer(tmp_path) | {
        "HF_HOME": str(tmp_path),
        "HF_ENDPOINT": f"http://127.0.0.1:{hub.server_port}",
        "HF_TOKEN": token,
    }
    script = (
        "from tonelid.errors import run_command; from tonelid.features.whisper.checkpoint import find_checkpoint; "
        f"run_command(lambda: find_checkpoint('someone/{fault}', 0))"
    )
    assert cause in call(sys.executable, "-c", script, env=environment, ok=False).stderr
    assert {(one["user-agent"], one["authorization"]) for one in hub.requests} == {
        ("tonelid", f"Bearer {token}" if token else None)
    }
