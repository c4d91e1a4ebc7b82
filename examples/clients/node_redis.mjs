// node-redis, unmodified. Usage: node node_redis.mjs [URL [PROTOCOL]]

import assert from "node:assert/strict";
import process from "node:process";
import { createClient, RESP_TYPES } from "redis";

const [url = "redis://127.0.0.1:6379/", protocol = "2"] = process.argv.slice(2);
const client = await createClient({ url, RESP: protocol === "3" ? 3 : 2 }).connect();
const keys = ["example:bloom", "example:copy", "example:cuckoo"];
const [bloom, copy, cuckoo] = keys;
await client.del(keys);

await client.bf.reserve(bloom, 0.001, 1000);
assert.equal(await client.bf.add(bloom, "斗罗大陆"), true);
assert.deepEqual(await client.bf.mAdd(bloom, ["辰东", "斗罗大陆"]), [true, false]);
assert.deepEqual(await client.bf.insert(bloom, "遮天", { NOCREATE: true }), [true]);
assert.deepEqual(await client.bf.mExists(bloom, ["辰东", "我爱吃西红柿"]), [true, false]);
assert.equal(await client.bf.card(bloom), 3);
assert.equal((await client.bf.info(bloom)).Capacity, 1000);
const binary = client.withTypeMapping({ [RESP_TYPES.BLOB_STRING]: Buffer });
let next = await binary.bf.scanDump(bloom, 0);
while (next.iterator !== 0) {
  await client.bf.loadChunk(copy, next.iterator, next.chunk);
  next = await binary.bf.scanDump(bloom, next.iterator);
}
assert.equal(await client.bf.exists(copy, "辰东"), true);

await client.cf.reserve(cuckoo, 1000);
assert.equal(await client.cf.add(cuckoo, "13800138000"), true);
assert.equal(await client.cf.addNX(cuckoo, "13800138000"), false);
assert.deepEqual(await client.cf.insert(cuckoo, ["13800138000", "13900139000"]), [true, true]);
assert.equal(await client.cf.count(cuckoo, "13800138000"), 2);
assert.equal(await client.cf.del(cuckoo, "13900139000"), true);
assert.equal(await client.cf.exists(cuckoo, "13900139000"), false);
assert.equal((await client.cf.info(cuckoo))["Bucket size"], 2);

// Bloomline's own commands go through the client's general method.
assert.equal(await client.sendCommand(["BF.BULKEXISTS", bloom, "辰东\n遮天\n完美世界"]), 2);

await client.del(keys);
await client.close();
console.log("ok");
