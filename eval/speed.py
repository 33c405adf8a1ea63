"""Cost beside Python and beside merely receiving, on data that it makes. Run it alone."""

import json
import shutil
import socket
import struct
import subprocess
import sys
import time
import urllib.request
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.decomposition import PCA
from sklearn.preprocessing import StandardScaler

from product import Product

ROUNDS = 3
Process = subprocess.Popen[bytes]


def samples(rows: int, width: int, seed: int) -> pd.DataFrame:
    mixing = np.random.default_rng(0).standard_normal((3, width))
    random = np.random.default_rng(seed)
    values = 50 + random.standard_normal((rows, 3)) @ mixing + random.standard_normal((rows, width))
    times = pd.Index(1_700_000_000 + np.arange(rows), name="time")
    return pd.DataFrame(values.round(4), times, [f"sensor_{it:03}" for it in range(width)])


def packet(kind: int, text: str, rest: bytes) -> bytes:
    """An MQTT packet that begins with a string."""
    body = struct.pack(">H", len(text)) + text.encode() + rest
    head, size = [kind], len(body)
    while size >= 128:
        head.append(size % 128 | 128)
        size //= 128
    return bytes([*head, size]) + body


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as server:
        return int(server.getsockname()[1])


@contextmanager
def running(*words: object) -> Iterator[Process]:
    quiet = subprocess.DEVNULL
    with subprocess.Popen(list(map(str, words)), stdout=quiet, stderr=quiet) as process:
        try:
            idle_cpu(process)
            yield process
        finally:
            process.kill()


def idle_cpu(process: Process) -> float:
    """Its CPU seconds so far, once it has nothing left to do."""
    clock = ~process.pid << 3 | 2  # Linux's clock for a whole process
    while True:
        before = time.clock_gettime(clock)
        time.sleep(0.5)
        if time.clock_gettime(clock) - before < 0.01:
            return before


def consume(process: Process, port: int, packets: bytes) -> float:
    before = idle_cpu(process)
    with socket.create_connection(("127.0.0.1", port)) as sender:
        sender.sendall(packet(0x10, "MQTT", b"\x04\x02\0\0\0\0"))
        sender.recv(4)
        sender.sendall(packets)
        return idle_cpu(process) - before


def scored(http: int) -> float:
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    page = direct.open(f"http://127.0.0.1:{http}/metrics").read().decode()
    return float(page.split("\noffkilter_samples_scored_total ")[1].split()[0])


def fleet(product: Product, width: int, kept: int, devices: int, each: int) -> str:
    product.train(samples(20_000, width, 1), "--components", kept)
    start, rows = int(time.time()) - 86_400, samples(devices * each, width, 2).to_dict("records")
    bodies = (json.dumps({"ts": start + at // devices, **row}) for at, row in enumerate(rows))
    packets = b"".join(
        packet(0x30, f"plant/{at % devices}", body.encode()) for at, body in enumerate(bodies)
    )
    port, http, folder = free_port(), free_port(), product.scratch
    (folder / "broker.conf").write_text(
        f"listener {port} 127.0.0.1\nallow_anonymous true\nmax_queued_messages 0\n"
    )
    (folder / "gateway.toml").write_text(
        f"[mqtt]\nurl = 'mqtt://127.0.0.1:{port}'\n[http]\nlisten = '127.0.0.1:{http}'\n"
        "[[monitor]]\ntopic = 'plant/{device}'\nmodel = 'model.json'\nstale_after = '1h'"
    )
    mosquitto, figures = shutil.which("mosquitto") or "/usr/sbin/mosquitto", []
    for _ in range(ROUNDS):
        shutil.rmtree(folder / "state", ignore_errors=True)
        with running(mosquitto, "-c", folder / "broker.conf"):
            with running(product.binary, "run", "--config", folder / "gateway.toml") as daemon:
                ours = consume(daemon, port, packets)
                assert scored(http) >= devices * (each - 3), "samples were lost"
                peak = Path(f"/proc/{daemon.pid}/status").read_text().split("VmHWM:")[1].split()[0]
            with running(
                sys.executable, Path(__file__).parent / "peer.py", port, width, kept
            ) as it:
                python = consume(it, port, packets)
            with running("mosquitto_sub", "-h", "127.0.0.1", "-p", port, "-t", "plant/+") as it:
                figures.append([ours, python, consume(it, port, packets), int(peak) / 1024])
    ours, python, bare, megabytes = np.median(figures, 0)
    return (
        f"{devices} devices of {width} channels: {1e6 * ours / len(rows):.1f} µs a message; Python "
        f"takes {python / ours:.1f} times that, mosquitto_sub {bare / ours:.1f}; {megabytes:.0f} MB"
    )


def streaming(product: Product) -> Iterator[str]:
    yield fleet(product, width=8, kept=3, devices=1000, each=200)
    yield fleet(product, width=128, kept=10, devices=100, each=400)


def seconds(job: Callable[[], object]) -> float:
    start = time.perf_counter()
    job()
    return time.perf_counter() - start


def training(product: Product) -> Iterator[str]:
    history = product.file(samples(100_000, 128, 1))

    def python() -> None:
        x = pd.read_csv(history, index_col=0).to_numpy()
        z = StandardScaler(copy=False).fit_transform(np.hstack([x[2:], x[1:-1], x[:-2]]))
        PCA(10, svd_solver="covariance_eigh").fit(z)

    jobs = (
        python,
        lambda: product.train(history, "--textbook", "--components", 10),
        lambda: product.train(history),
    )
    theirs, textbook, full = np.median([list(map(seconds, jobs)) for _ in range(ROUNDS)], 0)
    yield f"pandas and scikit-learn take {theirs / textbook:.1f} times as long as --textbook"
    yield f"and {theirs / full:.1f} times as long as the full training, which takes {full:.2f} s"
