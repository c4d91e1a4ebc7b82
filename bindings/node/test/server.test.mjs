import assert from "node:assert/strict";
import { test } from "node:test";
import { NotFound, Stale, TooFew, connect } from "bloomline";
import { range, startServer, waitUntil } from "./support.mjs";

const server = await startServer();
const client = await connect(server.url);

test("the blacklist", async () => {
  const load = (fresh) => fresh.addMany(range(0, 10_000));
  assert.equal((await client.replace("phones", load, { error: 1e-6 })).newItems, 10_000);
  const phones = await client.filter("phones");
  const local = await phones.mirror();
  assert.deepEqual([local.has(9_999), local.has("x")], [true, false]);
  assert.equal(server.cli("BF.ADD", "phones", "x"), "1");
  await local.sync();
  assert.equal(local.has("x"), true);
  const reload = async (fresh) => {
    fresh.add("a");
    await local.add("meanwhile");
  };
  await phones.replace(reload, { frozen: true, minItems: 1 });
  assert.deepEqual(await local.containsMany([7, "a", "meanwhile"]), [false, true, true]);
  await local.sync();
  assert.deepEqual(local.hasMany([7, "a", "meanwhile"]), [false, true, true]);
  assert(local.stats().localLookups > 0);
  await local.close();
});

test("a failed or short replacement leaves the old list", async () => {
  const set = await client.create("set", { error: 1e-6, shards: 3 });
  await set.addMany(["a", "b", "c"]);
  const fail = async (fresh) => {
    fresh.addMany(["x", "y", "z"]);
    throw new RangeError();
  };
  await assert.rejects(set.replace(fail), RangeError);
  await assert.rejects(set.replace((fresh) => fresh.add("x")), TooFew);
  assert.deepEqual(await set.containsMany(["a", "x"]), [true, false]);
});

test("calls in flight keep their order and share batches, and a bad one fails alone", async () => {
  const seen = await client.create("seen", { error: 1e-6 });
  const commands = () => Number(/total_commands_processed:(\d+)/.exec(server.cli("INFO"))[1]);
  const before = commands();
  const calls = [seen.contains(1), ...range(0, 5000).map((it) => seen.add(it % 2500))];
  const refused = assert.rejects(seen.add(null), TypeError);
  calls.push(seen.add("last"), seen.contains(1));
  const added = range(0, 5000).map((it) => it < 2500);
  assert.deepEqual(await Promise.all(calls), [false, ...added, true, true]);
  await refused;
  assert(commands() - before < 50);
});

test("a missing key is never absent", async () => {
  const gone = await client.create("gone");
  server.cli("DEL", "gone");
  await assert.rejects(gone.contains("a"), NotFound);
  await assert.rejects(gone.add("a"), { kind: "NotFound", outcome: "NotApplied" });
  assert.equal(await (await client.filter("gone", { guard: true })).contains("a"), true);
});

test("a cuckoo filter deletes, and a window filter picks", async () => {
  const sessions = await client.create("sessions", { family: "cuckoo" });
  await sessions.add("a");
  assert.deepEqual([await sessions.delete("a"), await sessions.contains("a")], [true, false]);
  const shown = await client.create("shown", { windowSeconds: 86_400 });
  assert.deepEqual(await shown.pickNew([1, 2, 3], 2), [1, 2]);
  assert.deepEqual(await shown.pickNew([1, 2, 3], 2), [3]);
});

test("a mirror without its server is stale, unless that is allowed", async () => {
  const own = await startServer();
  const phones = await (await connect(own.url, { retryForSeconds: 0 })).create("phones");
  const [strict, lenient] = [await phones.mirror(), await phones.mirror({ maxStaleSeconds: 600 })];
  own.stop();
  await waitUntil(() => !strict.stats().current);
  assert.throws(() => strict.has("a"), Stale);
  assert.throws(() => strict.hasMany(["a"]), Stale);
  await assert.rejects(strict.contains("a"), Stale);
  assert.equal(lenient.has("a"), false);
});

test("a mirror's lookups do not wait for its adds", async (context) => {
  const own = await startServer();
  context.after(() => own.stop());
  const local = await (await (await connect(own.url)).create("phones", { shards: null })).mirror();
  own.cli("CLIENT", "PAUSE", "60000", "WRITE");
  let isAdded = false;
  const added = local.add("a").then(() => (isAdded = true));
  assert.deepEqual([await local.containsMany(["b"]), isAdded], [[false], false]);
  own.cli("CLIENT", "UNPAUSE");
  await added;
  const last = Array.from({ length: 8 }, () => local.containsMany(["a"]));
  await local.close();
  assert.deepEqual(await Promise.all(last), Array(8).fill([true]));
});
