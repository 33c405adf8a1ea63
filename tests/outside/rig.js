// What the Node tests share: the real binary, Mosquitto, and a simulated pump.
import { execFileSync, spawn } from "node:child_process";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { connect, createServer } from "node:net";
import { tmpdir } from "node:os";
import { dirname, join, resolve } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";

export const BINARY = resolve(process.env.OFFKILTER ?? "target/release/offkilter");
process.env.TZ = "UTC";
export const START = 1767571200;

export async function waitFor(what, probe) {
  for (const deadline = Date.now() + 60_000; Date.now() < deadline; await sleep(20)) {
    const found = await probe();
    if (found) return found;
  }
  throw new Error(`no ${what}`);
}

export const freePort = () =>
  new Promise((done) => {
    const server = createServer().listen(0, "127.0.0.1", () => {
      const { port } = server.address();
      server.close(() => done(port));
    });
  });

/** Channels that follow one load. A fault lifts the second out of step with the rest. */
export function pump(seed, level = 0) {
  let state = seed;
  const uniform = () => {
    state = (state * 48271) % 2147483647;
    return state / 2147483647;
  };
  const normal = () => Math.sqrt(-2 * Math.log(uniform())) * Math.cos(2 * Math.PI * uniform());
  return (fault) => {
    const load = normal();
    return [0, fault, 0, 0].map((offset) => level + 10 + load + 0.2 * normal() + offset);
  };
}

/** A scratch folder with a model of `channels`. What it starts ends with the test. */
export function site(test, channels, level = 0) {
  const folder = mkdtempSync(join(tmpdir(), "offkilter-"));
  const children = [];
  test.after(() => {
    for (const child of children) child.kill("SIGKILL");
    rmSync(folder, { recursive: true, maxRetries: 3 });
  });
  const write = (name, text) => writeFileSync(join(folder, name), text);
  const run = (...words) => execFileSync(BINARY, words, { cwd: folder, encoding: "utf8" });
  const start = (program, ...words) => {
    children.push(
      spawn(program, words, {
        cwd: folder,
        env: { ...process.env, TMPDIR: folder },
        stdio: ["ignore", "pipe", "ignore"],
      }),
    );
    return children.at(-1);
  };
  const history = (name, seed, rows, fault) => {
    const sample = pump(seed, level);
    const lines = Array.from({ length: rows }, (_, row) => [START + row, ...sample(fault(row))].join());
    write(name, [["time", ...channels].join(), ...lines].join("\n"));
  };
  let mosquitto;
  const broker = async () => {
    const port = await freePort();
    write(
      "mosquitto.conf",
      `listener ${port} 127.0.0.1\nallow_anonymous true\nset_tcp_nodelay true\nmax_queued_messages 0\n`,
    );
    mosquitto = start(process.env.MOSQUITTO ?? "mosquitto", "-c", "mosquitto.conf");
    const answers = (done) => {
      const socket = connect(port, "127.0.0.1", () => done(socket.destroy())).on("error", () => done(false));
    };
    await waitFor("broker", () => new Promise(answers));
    return `mqtt://127.0.0.1:${port}`;
  };
  history("healthy.csv", 1, 4000, () => 0);
  run("train", "healthy.csv", "--output", "pump.json", "--report", "model.html");
  const shell = (line) =>
    execFileSync("sh", ["-c", line], {
      env: { ...process.env, PATH: `${dirname(BINARY)}:${process.env.PATH}` },
    });
  return { folder, write, run, shell, start, history, broker, stopBroker: () => mosquitto.kill("SIGKILL") };
}
