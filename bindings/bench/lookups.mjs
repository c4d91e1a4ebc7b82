// Node's lookups, beside the rivals. Usage: lookups.mjs URL

import assert from "node:assert/strict";
import { BloomFilter } from "bloomfilter";
import { Filter, connect } from "bloomline";
import { createClient } from "redis";

const ITEMS = 1_000_000;
const ROUNDS = 9;

const numbers = (step) => Array.from({ length: ITEMS }, (_, at) => String(13e9 + step * at));
// Every other query is a member.
const [members, queries] = [numbers(2), numbers(1)];

const cpuTime = () => Object.values(process.cpuUsage()).reduce((sum, it) => sum + it * 1e3, 0);
const wallTime = () => Number(process.hrtime.bigint());

/** Runs the rows in turn, several times, and prints each one's best time for an item. */
async function compare(rows, count, clock) {
  const best = {};
  for (let round = 0; round < ROUNDS; round++) {
    for (const [name, run] of Object.entries(rows)) {
      const start = clock();
      assert((await run()) >= count / 2, `${name} has missed members`);
      best[name] = Math.min(best[name] ?? Infinity, (clock() - start) / count);
    }
  }
  for (const [name, time] of Object.entries(best)) {
    console.log(`${time.toFixed(0).padStart(10)} ns  ${name}`);
  }
}

/** Each rival gets a loop of its own, so that the compiler sees only its class there. */
function oneByOne(filter, method) {
  const loop = `let found = 0;
    for (let at = 0; at < queries.length; at++) if (filter.${method}(queries[at])) found++;
    return found; // ${filter.constructor.name}`;
  return new Function("filter", "queries", loop).bind(null, filter, queries);
}

const url = process.argv[2];
const shared = await (await connect(url)).create("phones", { error: 0.01, capacity: ITEMS });
const [sized, unsized] = [new Filter({ error: 0.01, capacity: ITEMS }), new Filter({ error: 0.01 })];
for (const filter of [shared, sized, unsized]) await filter.addMany(members);
const rival = BloomFilter.withTargetError(ITEMS, 0.01);
members.forEach((member) => rival.add(member));
const mirror = await shared.mirror();

console.log("Node, CPU time of a lookup");
const rows = {
  Mirror: oneByOne(mirror, "has"),
  "Filter, sized": oneByOne(sized, "has"),
  "Filter, unsized": oneByOne(unsized, "has"),
  bloomfilter: oneByOne(rival, "test"),
  "Mirror.hasMany": () => mirror.hasMany(queries).length,
  "Filter.hasMany": () => sized.hasMany(queries).length,
};
await compare(rows, ITEMS, cpuTime);

console.log("Node, wall time for an item on the server");
const plain = await createClient({ url }).connect();
async function exists() {
  let found = 0;
  for (const query of queries.slice(0, 2000)) found += await plain.bf.exists("phones", query);
  return found;
}
await compare({ "node-redis exists": exists }, 2000, wallTime);
await plain.close();
