// No misuse may crash Node, hang it, or leave anything behind.

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { readdirSync } from "node:fs";
import { test } from "node:test";
import { setFlagsFromString } from "node:v8";
import { runInNewContext } from "node:vm";
import { Worker } from "node:worker_threads";
import { Closed, Filter, connect } from "bloomline";
import { Local } from "bloomline/lib/local.js";
import { addon } from "bloomline/lib/native.js";
import { Queue } from "bloomline/lib/queue.js";
import { packOptions } from "bloomline/lib/items.js";
import { range, startServer, waitUntil } from "./support.mjs";

const server = await startServer();
await (await (await connect(server.url)).create("phones", { capacity: 100_000 })).add("a");

const program = (url, code) => `(async () => {
  const phones = await (await require("bloomline").connect("${url}")).create("phones");
  const local = await phones.mirror();
  ${code}
})()`;
const start = (url, code) => spawn(process.execPath, ["-e", program(url, code)], { timeout: 30_000 });

test("close during lookups on another thread, and use after it", async () => {
  const client = await connect(server.url);
  const phones = await client.filter("phones");
  const [local, alone] = [await phones.mirror(), new Filter()];
  const lookUp = async () => {
    for (;;) assert((await local.containsMany(Array(1000).fill("a"))).every(Boolean));
  };
  const reading = assert.rejects(lookUp(), Closed);
  await client.close();
  await reading;
  await local.close();
  alone.close();
  alone.close();
  assert.throws(() => local.has("a"), Closed);
  assert.throws(() => alone.has("a"), Closed);
  assert.throws(() => alone.add("a"), Closed);
  await assert.rejects(phones.add("a"), Closed);
});

test("the process ends by itself with a mirror open", async () => {
  assert.deepEqual(await once(start(server.url, `local.has("a")`), "exit"), [0, null]);
});

test("Ctrl-C is handled during a call that waits, and exit does not wait for it", async () => {
  const own = await startServer();
  const child = start(
    own.url,
    `process.on("SIGINT", () => process.exit(7));
     console.log("ready");
     process.stdin.once("data", () => {
       phones.add("b");
       setImmediate(() => console.log("waiting"));
     });`,
  );
  await once(child.stdout, "data");
  own.freeze();
  child.stdin.write("\n");
  await once(child.stdout, "data");
  child.kill("SIGINT");
  assert.deepEqual(await once(child, "exit"), [7, null]);
});

test("a worker can be terminated in the middle of calls", async () => {
  const code = `require("node:worker_threads").parentPort.postMessage(local.has("a"));
    for (;;) await phones.containsMany(Array(1000).fill("a"));`;
  for (const round of range(0, 3)) {
    const worker = new Worker(program(server.url, code), { eval: true });
    assert.deepEqual(await once(worker, "message"), [true], `round ${round}`);
    await worker.terminate();
  }
});

test("a panic is an error", async () => {
  const alone = new Local(addon.standalone("new", packOptions()));
  assert.throws(() => alone.call("unknown"), { kind: "Internal" });
  assert.equal(alone.one(true, "a"), true);
  const client = await addon.callLater(undefined, "connect", packOptions({ url: server.url }));
  await assert.rejects(new Queue(client).call("unknown"), { kind: "Internal" });
});

test("nothing is left after 1,000 opens and closes", async () => {
  setFlagsFromString("--expose-gc");
  const collectGarbage = runInNewContext("gc");
  const count = (folder) => readdirSync(`/proc/self/${folder}`).length;
  const openAndClose = async (times) => {
    for (const round of range(0, times)) {
      const client = await connect(server.url);
      const local = await (await client.filter("phones")).mirror();
      assert(await local.contains("a"));
      await local.close();
      await client.close();
      new Filter({ capacity: 100_000 }).add("a");
      if (round % 50 === 49) collectGarbage();
    }
  };
  const before = count("task") + count("fd");
  await openAndClose(50);
  const memory = process.memoryUsage.rss();
  // Each round holds more than 200 KB while it is open.
  await openAndClose(1000);
  await waitUntil(() => count("task") + count("fd") <= before);
  assert(process.memoryUsage.rss() - memory < 50e6);
});
