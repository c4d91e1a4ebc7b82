// node-redis, unmodified. Usage: node node_redis.mjs [URL [PROTOCOL]]

import assert from "node:assert/strict";
import process from "node:process";
import { createClient, RESP_TYPES } from "redis";

const [url = "redis://127.0.0.1:6379/", protocol = "2"] = process.argv.slice(2);
const client = await createClient({ url, RESP: protocol === "3" ? 3 : 2 }).connect();
const keys = ["example:bloom", "example:copy", "example:cuckoo"];
const [bloom, copy, cuckoo] = keys;
const sketches = ["cms", "cms-sum", "topk", "digest", "digest-sum"].map((name) => `example:{sketch}:${name}`);
const [cms, cmsSum, topk, digest, digestSum] = sketches;
await client.del([...keys, ...sketches]);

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
assert.equal((await client.cf.info(cuckoo))["Bucket size"], 4);

await client.cms.initByProb(cms, 0.001, 0.01);
await client.cms.initByDim(cmsSum, 2000, 7);
assert.deepEqual(await client.cms.incrBy(cms, { item: "辰东", incrementBy: 5 }), [5]);
await client.cms.merge(cmsSum, [{ name: cms, weight: 3 }]);
assert.deepEqual(await client.cms.query(cmsSum, ["辰东", "完美世界"]), [15, 0]);
assert.equal((await client.cms.info(cmsSum)).count, 15);

await client.topK.reserve(topk, 2, { width: 100, depth: 4, decay: 0.9 });
assert.deepEqual(await client.topK.add(topk, ["/", "/", "/help"]), [null, null, null]);
assert.deepEqual(await client.topK.incrBy(topk, { item: "/cart", incrementBy: 7 }), ["/help"]);
assert.deepEqual(await client.topK.query(topk, ["/", "/help"]), [true, false]);
assert.deepEqual(await client.topK.count(topk, "/cart"), [7]);
assert.deepEqual(await client.topK.list(topk), ["/cart", "/"]);
assert.deepEqual((await client.topK.listWithCount(topk))[0], { item: "/cart", count: 7 });
assert.equal((await client.topK.info(topk)).decay, 0.9);

await client.tDigest.create(digest, { COMPRESSION: 200 });
await client.tDigest.add(digest, [1, 2, 3, 4.5]);
await client.tDigest.merge(digestSum, digest, { COMPRESSION: 50, OVERRIDE: true });
assert.deepEqual([await client.tDigest.min(digest), await client.tDigest.max(digest)], [1, 4.5]);
assert.deepEqual(await client.tDigest.quantile(digest, [0.5, 0.99]), [3, 4.5]);
assert.deepEqual(await client.tDigest.cdf(digest, [2.5]), [0.5]);
assert.deepEqual(await client.tDigest.rank(digest, [3]), [2]);
assert.deepEqual(await client.tDigest.revRank(digest, [3]), [1]);
assert.deepEqual(await client.tDigest.byRank(digest, [1]), [2]);
assert.deepEqual(await client.tDigest.byRevRank(digest, [1]), [3]);
assert.equal(await client.tDigest.trimmedMean(digest, 0.25, 0.75), 2.5);
assert.equal((await client.tDigest.info(digestSum)).Compression, 50);
await client.tDigest.reset(digest);
assert.deepEqual(await client.tDigest.rank(digest, [3]), [-2]);

// Bloomline's own commands go through the client's general method.
assert.equal(await client.sendCommand(["BF.BULKEXISTS", bloom, "辰东\n遮天\n完美世界"]), 2);

await client.del([...keys, ...sketches]);
await client.close();
console.log("ok");
