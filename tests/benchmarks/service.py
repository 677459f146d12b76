"""Measures `tonelid serve`: the delay of live decisions, upload throughput, and memory (on Linux).

The clients run on the server's machine and take some of its time. Leave it otherwise idle.
"""

import argparse
import asyncio
import io
import json
import os
import random
import re
import socket
import subprocess
import sys
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from http.client import HTTPConnection
from itertools import count
from pathlib import Path

import common  # isort: skip
import numpy as np
import soundfile
import soxr
import websockets.asyncio.client
import websockets.sync.client

from recipe_helpers import TONELID, identify
from tonelid.audio.conforming import SAMPLE_RATE
from tonelid.audio.recording import read_audio
from tonelid.cores import usable_cores
from tonelid.recipe_files import DEFAULT_MODEL

HOST, RATE, PACKET = "127.0.0.1", 8000, 160
os.environ["no_proxy"] = HOST


@contextmanager
def serving(model, *options):
    words = [TONELID, "serve", "--model", model, "--port", "0", *options]
    with subprocess.Popen(words, stderr=subprocess.PIPE, text=True) as process:
        try:
            line = process.stderr.readline()
            port = int((re.search(r"listening on .*:(\d+)", line) or sys.exit(line))[1])
            faults = (line for line in process.stderr if "damaged or cut short" not in line)
            threading.Thread(target=sys.stderr.writelines, args=[faults], daemon=True).start()
            yield process, port
        finally:
            process.terminate()
            process.wait()


def post(port, path, data):
    connection = HTTPConnection(HOST, port)
    connection.request("POST", path, data)
    with connection.getresponse() as response:
        answer = response.status, json.load(response)
    connection.close()
    return answer


def telephone(first, seconds):
    """µ-law of that clip, and of as many of its neighbours as it takes."""
    samples, paths = np.zeros(0, np.float32), sorted(first.parent.glob("*.ogg"))
    for place in count(paths.index(first)):
        samples = np.concatenate([samples, read_audio(paths[place % len(paths)])])
        if len(samples) >= seconds * SAMPLE_RATE:
            break
    narrow = soxr.resample(samples, SAMPLE_RATE, RATE)[: int(seconds * RATE)].clip(-1, 1)
    soundfile.write(file := io.BytesIO(), narrow, RATE, "ULAW", format="RAW")
    return file.getvalue()


async def one_call(url, data, wait):
    """For each decision, the time since the end of the audio that it rests on was spoken; and the last decision."""
    await asyncio.sleep(wait)
    async with websockets.asyncio.client.connect(url) as line:
        started = time.monotonic()

        async def speak():
            for start in range(0, len(data), PACKET):
                await asyncio.sleep(started + (start + PACKET) / RATE - time.monotonic())
                await line.send(data[start : start + PACKET])
            await line.send("end")

        speaking, delays = asyncio.create_task(speak()), []
        async for message in line:
            decision = json.loads(message)
            delays.append(time.monotonic() - started - decision["duration"])
        speaking.cancel()
        await asyncio.gather(speaking, return_exceptions=True)  # with `until`, the server hangs up first
    return delays, decision["language"]


def calls(arguments, clips):
    chosen = clips[: arguments.calls]
    audio = [telephone(path, arguments.seconds) for path, _ in chosen]

    async def all_calls(url):
        waits = np.linspace(0, arguments.spread, len(audio), endpoint=False)
        return await asyncio.gather(*(one_call(url, data, wait) for data, wait in zip(audio, waits, strict=True)))

    with serving(arguments.model, f"--max-calls={len(chosen)}") as (_, port):
        until = f"&until={arguments.until}" if arguments.until else ""
        delays, answers = zip(*asyncio.run(all_calls(f"ws://{HOST}:{port}/listen?raw=mulaw{until}")), strict=True)
    median, high, most = np.percentile(delays := np.concatenate(delays), [50, 95, 100])
    right = sum(answer == language for answer, (_, language) in zip(answers, chosen, strict=True))
    print(f"{len(chosen)} calls, {len(delays)} decisions, {right} calls named rightly")
    print(f"delay: median {median:.2f} s, 95th percentile {high:.2f} s, longest {most:.2f} s")


def uploads(arguments, clips):
    paths = [path for path, _ in clips[: arguments.files]]
    started = time.monotonic()
    expected = identify(arguments.model, *paths)
    command, started = time.monotonic() - started, time.monotonic()
    clients = 2 * usable_cores()
    with serving(arguments.model, f"--max-requests={clients}") as (_, port), ThreadPoolExecutor(clients) as pool:
        ready = time.monotonic()
        answers = list(
            pool.map(lambda path: post(port, "/identify", path.read_bytes())[1] | {"file": str(path)}, paths)
        )
        total, warm = time.monotonic() - started, time.monotonic() - ready
    print(f"{len(paths)} files, {sum(one['duration'] for one in expected):.0f} s of audio")
    print(f"with start-up: command {command:.1f} s, service {total:.1f} s ({command / total:.0%} of its throughput)")
    print(f"service once started: {warm:.1f} s ({command / warm:.0%})")
    print(f"equal answers: {sum(one == other for one, other in zip(answers, expected, strict=True))}")


def memory(arguments, clips):
    call_audio, statuses = telephone(clips[0][0], 4), Counter()

    def one_round(port, path):
        data = path.read_bytes()
        bad = (data[: len(data) // 8], data[:60], data[::-1], b"")
        for route, body in (("/identify", data), ("/segment", bad[0]), *(("/identify", one) for one in bad)):
            statuses[post(port, route, body)[0]] += 1
        head = b"POST /identify HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n" % len(data)
        for sent in (data[:1000], data):  # dropped within the body, and before the answer
            with socket.create_connection((HOST, port)) as connection:
                connection.sendall(head + sent)
        with websockets.sync.client.connect(f"ws://{HOST}:{port}/listen?raw=mulaw") as line:
            line.send(call_audio)
        statuses["dropped"] += 3

    with serving(arguments.model) as (process, port):
        proc, rounds = Path(f"/proc/{process.pid}"), count()
        for _ in range(5):
            end = time.monotonic() + arguments.seconds / 5
            while time.monotonic() < end:
                one_round(port, clips[next(rounds) % len(clips)][0])
            megabytes = int(re.search(r"VmRSS:\s*(\d+)", (proc / "status").read_text())[1]) / 1024
            files = len(list((proc / "fd").iterdir()))
            print(f"{statuses.total():6} requests {megabytes:6.0f} MiB {files:4} open files", flush=True)
    print(dict(statuses))


def main():
    measures = {one.__name__: one for one in (calls, uploads, memory)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("measure", choices=measures)
    parser.add_argument("speech", type=Path, help="a folder per FLEURS locale")
    parser.add_argument("--model", default=DEFAULT_MODEL)
    parser.add_argument("--calls", type=int, default=30)
    parser.add_argument("--seconds", type=float, default=20, help="of each call, or of the memory run")
    parser.add_argument("--spread", type=float, default=3, help="the seconds over which the calls start")
    parser.add_argument("--until", type=float, help="end each call at this probability")
    parser.add_argument("--files", type=int, default=40)
    arguments = parser.parse_args()
    clips = common.fleurs_clips(arguments.speech)
    random.Random(0).shuffle(clips)
    print(f"{arguments.model} on {usable_cores()} cores")
    measures[arguments.measure](arguments, clips)


if __name__ == "__main__":
    main()
