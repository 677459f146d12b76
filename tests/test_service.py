"""`tonelid serve`, through real clients. The tests share one server, and the last one stops it."""

import asyncio
import json
import os
import re
import signal
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager
from io import BytesIO
from types import SimpleNamespace

import numpy as np
import pytest
import soundfile
import soxr

import tonelid as api
from recipe_helpers import CORPORA, ROOT, TONELID, call, identify, tonelid
from tonelid.audio.decoders import RawFormat
from tonelid.audio.recording import Recording, read_audio
from tonelid.cli.serve import _bind
from tonelid.service.limits import FRAME_BYTES, Limits
from tonelid.service.samples import samples_of

pytest.importorskip("fastapi")
from websockets.exceptions import ConnectionClosed, InvalidStatus
from websockets.sync.client import connect

from tonelid.service.inbox import Inbox

MODEL = "world-tiny"
LIMITS = ["--max-megabytes=2", "--max-audio-seconds=60", "--max-idle-seconds=3", "--max-requests=2", "--max-calls=2"]


@contextmanager
def serving(*options):
    try:
        api.Identifier(MODEL)
    except api.TonelidError:
        if os.environ.get("CI"):
            raise
        pytest.skip("Whisper-tiny cannot be downloaded")
    words = [TONELID, "serve", "--model", MODEL, "--port", "0", *options]
    with subprocess.Popen(words, stderr=subprocess.PIPE, text=True) as process:
        try:
            port = next(int(found[1]) for line in process.stderr if (found := re.search(r"127.0.0.1:(\d+)", line)))
            yield SimpleNamespace(process=process, port=port, address=f"127.0.0.1:{port}")
        finally:
            process.terminate()
        # soxr's bindings may remark, at exit, on a resampler that Python had not yet freed.
        assert process.stderr.read().partition("nanobind: leaked")[0] == ""
    assert process.returncode == 0


@pytest.fixture(scope="module")
def server():
    with serving(*LIMITS) as running:
        yield running


@pytest.fixture(scope="module")
def speech(tmp_path_factory):
    """German on the left and Korean on the right, and the German as a telephone sends it."""
    if not CORPORA.is_dir():
        pytest.skip("needs the real corpora")
    folder = tmp_path_factory.mktemp("speech")
    both = [read_audio(min((CORPORA / "fleurs" / one).glob("*.ogg")))[:128_000] for one in ("de_de", "ko_kr")]
    length = min(map(len, both))
    soundfile.write(folder / "both.wav", np.stack([one[:length] for one in both], axis=1), 16000)
    soundfile.write(folder / "call.ulaw", soxr.resample(both[0], 16000, 8000), 8000, "ULAW", format="RAW")
    return SimpleNamespace(both=folder / "both.wav", call=folder / "call.ulaw")


def curl(server, path, *words):
    output = call("curl", "-sS", "--noproxy", "*", "-w", "\n%{http_code}", *words, server.address + path).stdout
    body, _, status = output.rpartition("\n")
    return int(status), body if path == "/docs" else json.loads(body)


def dial(server, query="raw=mulaw", **options):
    return connect(f"ws://{server.address}/listen?{query}", sock=plain(server), **options)


def plain(server, data=b""):
    connection = socket.create_connection(("127.0.0.1", server.port))
    connection.sendall(data)
    return connection


def begun(server, size=100):
    """An upload whose body has not come."""
    return plain(server, b"POST /identify?raw=mulaw HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n" % size)


def wait_for(server, **counts):
    while not counts.items() <= curl(server, "/health")[1].items():
        time.sleep(0.02)


def talk(server, query, data, step):
    with dial(server, query) as line:
        for start in range(0, len(data), step):
            line.send(data[start : start + step])
        line.send("end")
        return [json.loads(message) for message in line]


def test_uploads_get_the_answers_of_the_commands(server, speech):
    options = ["--languages=en,de,ko", "--prior=de=0.3", "--is=German", "--first-seconds=3", "--min-probability=0.2"]
    query = "&".join(option[2:] for option in options)
    expected = [one | {"file": "both.wav"} for one in identify(MODEL, *options, "--channel=each", speech.both)]
    assert curl(server, f"/identify?{query}&channel=each", "-F", f"file=@{speech.both}") == (200, expected)
    assert [one["answer"] for one in expected] == ["yes", "no"]
    [expected] = identify(MODEL, speech.call)
    answer = curl(server, "/identify?raw=mulaw", "--data-binary", f"@{speech.call}")
    assert answer == (200, expected | {"file": "upload"})
    assert curl(server, "/identify", "-F", f"file=@{speech.call}") == (200, expected | {"file": "call.ulaw"})
    lines = tonelid("segment", "--model", MODEL, "--format=jsonl", "--channel=1", speech.both).stdout.splitlines()
    _, timeline = curl(server, "/segment?channel=1", "--data-binary", f"@{speech.both}")
    assert lines
    assert [one | {"file": str(speech.both)} for one in timeline["segments"]] == list(map(json.loads, lines))


def test_it_describes_itself_with_nothing_from_other_hosts(server):
    listed = tonelid("languages", "--model", MODEL, "--format", "jsonl").stdout.splitlines()
    assert curl(server, "/languages") == (200, list(map(json.loads, listed)))
    assert set(curl(server, "/openapi.json")[1]["paths"]) == {
        "/identify",
        "/segment",
        "/languages",
        "/health",
        "/listen",
    }
    _, page = curl(server, "/docs")
    assert "min-probability" in page
    assert not re.search("//|<script", page)


def test_the_manual_states_the_limits():
    manual = (ROOT / "docs" / "service.md").read_text()
    for name, default in vars(Limits()).items():
        assert f"| `--{name.replace('_', '-')}` | {default} |" in manual


def test_bad_requests_get_their_cause(server, speech, tmp_path):
    (tmp_path / "large").write_bytes(bytes(2_100_000))
    soundfile.write(tmp_path / "long.flac", np.zeros(61 * 8000), 8000)
    good, large, long = (["--data-binary", f"@{one}"] for one in (speech.both, *sorted(tmp_path.iterdir())))
    for path, words, status, cause in [
        ("/identify", ["-d", str(speech.both)], 422, "cannot be decoded"),
        ("/identify", ["-X", "POST"], 422, "empty"),
        ("/identify?channel=2", good, 422, "no channel 2"),
        ("/segment?track=1", good, 422, "no audio track 1"),
        ("/identify?file=x", good, 400, "no such option"),
        ("/identify?until=nan", good, 400, "until"),
        ("/identify?first-seconds=1e308", good, 400, "first-seconds"),
        ("/identify?raw=concat", good, 400, "raw"),
        ("/segment?languages=elvish", good, 400, "elvish"),
        ("/identify", ["-F", f"file={speech.both}"], 400, "one file"),
        ("/identify", ["-H", "Content-Type: multipart/form-data; boundary=x", *good], 400, "form"),
        ("/identify", large, 413, "2 MB"),
        ("/identify", ["-H", "Transfer-Encoding: chunked", *large], 413, "2 MB"),
        ("/identify", long, 413, "60 s"),
        ("/segment", long, 413, "60 s"),
        ("/identify", ["-H", "Host: other.test", *good], 403, "loopback"),
        ("/identify", ["-H", "Origin: https://other.test", *good], 403, "loopback"),
    ]:
        answer = curl(server, path, *words)
        assert (answer[0], cause in answer[1]["error"]) == (status, True), (path, words, answer)
    begun(server).close()
    wait_for(server, requests=0)
    assert curl(server, "/identify?channel=0&until=0.8", *good)[1]["language"] == "deu"


@pytest.mark.parametrize("codec", ["mulaw", "alaw", "s16le"])
def test_calls_are_decoded_as_files_are(codec):
    data, raw = bytes(range(256)) * 2, RawFormat(codec, 8000, 2)
    expected = np.concatenate([block.samples for block in Recording(BytesIO(data), raw=raw).blocks()])
    assert np.array_equal(samples_of(data, raw) / 32768, expected)


def test_a_call_gets_decisions_however_it_is_cut(server, speech):
    data = soundfile.read(speech.both, dtype="int16")[0].tobytes()
    small, large = (talk(server, "raw=s16le&rate=16000&channels=2&channel=1", data, step) for step in (333, len(data)))
    assert small == large
    assert len(small) > 1
    assert [one["final"] for one in small] == [False] * (len(small) - 1) + [True]
    assert small[-1]["language"] == "kor"
    assert talk(server, "raw=alaw", b"", 1)[0]["language"] == "no-speech"
    with dial(server, "raw=mulaw&until=0.8&is=de") as line:
        line.send(speech.call.read_bytes())
        assert [json.loads(message) for message in line][-1].items() >= {"answer": "yes", "final": True}.items()


def test_backlog_is_read_ahead_so_that_pings_are_answered():
    """With a backlog that stopped the reading, a pong would wait until the model had caught up."""
    audio = np.random.default_rng(0).bytes(5 * FRAME_BYTES)
    messages = [{"type": "websocket.receive", "bytes": audio[i : i + 8001]} for i in range(0, len(audio), 8001)]

    async def receive():
        return messages.pop(0) if messages else {"type": "websocket.receive", "text": "end"}

    async def drain_inbox(limits):
        inbox = Inbox(SimpleNamespace(receive=receive), RawFormat("mulaw"), limits)
        chunks = [await inbox.take()]
        unread_count = len(messages)
        while chunks[-1]:
            chunks.append(await inbox.take())
            await asyncio.sleep(0)
        inbox.close()
        return unread_count, b"".join(chunks)

    all_messages = list(messages)
    assert asyncio.run(drain_inbox(Limits())) == (0, audio)
    messages += all_messages
    unread_count, received = asyncio.run(drain_inbox(Limits(max_megabytes=2)))
    assert unread_count > 0
    assert received == audio


def test_second_server_cannot_bind_a_port_while_first_loads(monkeypatch):
    with _bind("127.0.0.1", 0, has_token=False) as first, pytest.raises(api.TonelidError, match="cannot listen"):
        _bind("127.0.0.1", first.getsockname()[1], has_token=False)
    monkeypatch.setattr(socket, "SO_EXCLUSIVEADDRUSE", socket.SO_KEEPALIVE, raising=False)  # as if on Windows
    with _bind("127.0.0.1", 0, has_token=False) as bound:
        assert not bound.getsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR)


def test_the_manuals_client_runs(server, speech, tmp_path):
    """It is still sending when the server has decided."""
    (tmp_path / "call.ulaw").write_bytes(speech.call.read_bytes() * 7)
    [example] = re.findall(r"```python\n(.*?)```", (ROOT / "docs" / "service.md").read_text(), re.DOTALL)
    example = example.replace("localhost:8000", server.address)
    output = call(sys.executable, "-c", example, cwd=tmp_path, env=os.environ | {"no_proxy": "*"}).stdout
    assert output.endswith(" deu True\n")


def test_bad_calls_get_their_cause(server, speech):
    for query, message, status in [
        ("rate=8000", None, 400),
        ("raw=mulaw&channel=1", None, 400),
        ("raw=mulaw", "hello", 400),
        ("raw=mulaw", bytes(61 * 8000), 413),
    ]:
        with dial(server, query) as line:
            if message:
                line.send(message)
            assert json.loads(line.recv())["status"] == status
    with pytest.raises(ConnectionClosed), dial(server) as line:
        line.send(bytes(FRAME_BYTES + 1))
        line.recv()
    with pytest.raises(InvalidStatus, match="403"), dial(server, origin="https://other.test"):
        pass
    with dial(server) as line:
        line.send(speech.call.read_bytes())
    wait_for(server, calls=0)


def test_the_excess_is_refused_and_the_idle_are_dropped(server):
    with ExitStack() as stack:
        uploads = [stack.enter_context(one) for one in (begun(server), begun(server), plain(server, b"POST /ide"))]
        lines = [stack.enter_context(dial(server)) for _ in range(2)]
        wait_for(server, requests=2, calls=2)
        assert curl(server, "/identify", "-d", "x")[0] == 503
        with pytest.raises(InvalidStatus, match="503"), dial(server):
            pass
        assert all(one.recv(1000).startswith(b"HTTP/1.1 408") for one in uploads)
        assert all(json.loads(line.recv())["status"] == 408 for line in lines)
    wait_for(server, requests=0, calls=0)


def test_a_token_is_needed_beyond_loopback_and_then_checked(tmp_path):
    assert "needs a token" in tonelid("serve", "--host", "0.0.0.0", "--model", tmp_path, ok=False).stderr
    (tmp_path / "token").write_text("sesame\n")
    with serving("--token-file", tmp_path / "token") as guarded:
        headers = ["Accept: */*", "Authorization: Bearer sésame", "Authorization: Bearer sesame"]
        assert [curl(guarded, "/languages", "-H", header)[0] for header in headers] == [401, 401, 200]
        assert curl(guarded, "/health", "-H", "Host: other.test")[0] == 200
        with pytest.raises(InvalidStatus, match="401"), dial(guarded):
            pass
        with dial(guarded, additional_headers={"Authorization": "Bearer sesame"}) as line:
            line.send("end")
            assert json.loads(line.recv())["final"]


def test_sigterm_finishes_what_is_in_hand(server, speech):
    data = speech.call.read_bytes()
    with begun(server, len(data)) as upload, dial(server) as line:
        line.send(data)
        line.recv()
        server.process.send_signal(signal.SIGTERM)
        assert [json.loads(message) for message in line][-1].items() >= {"language": "deu", "final": True}.items()
        upload.sendall(data)
        assert b'"language":"deu"' in upload.makefile("rb").read()
    assert server.process.wait() == 0
