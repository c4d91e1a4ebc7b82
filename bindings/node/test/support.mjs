import assert from "node:assert/strict";
import { spawn, spawnSync } from "node:child_process";
import { mkdtempSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout } from "node:timers/promises";

export async function waitUntil(condition) {
  const deadline = Date.now() + 30_000;
  while (!condition()) {
    assert(Date.now() < deadline, "the condition never came true");
    await setTimeout(10);
  }
}

/** Starts a real server on a socket of its own. It ends with this process at the latest. */
export async function startServer() {
  const cwd = mkdtempSync(join(tmpdir(), "server"));
  const socket = join(cwd, "socket");
  const options = ["--port", "0", "--unixsocket", socket, "--save", ""];
  const module = ["--loadmodule", process.env.BLOOMLINE_MODULE];
  const child = spawn("redis-server", [...options, ...module], { cwd, stdio: "ignore" });
  const stop = () => child.kill("SIGKILL");
  child.unref();
  process.on("exit", stop);
  const cli = (...words) => String(spawnSync("redis-cli", ["-s", socket, ...words]).stdout).trim();
  await waitUntil(() => cli("PING") === "PONG");
  return { url: `unix://${socket}`, cli, stop, freeze: () => child.kill("SIGSTOP") };
}

export const range = (start, end) => Array.from({ length: end - start }, (_, at) => start + at);
