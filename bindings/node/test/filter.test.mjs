import assert from "node:assert/strict";
import { test } from "node:test";
import { Filter } from "bloomline";
import { range } from "./support.mjs";

test("it holds its items and its rate whatever its capacity", () => {
  for (const capacity of [undefined, 100, 20_000]) {
    const alone = new Filter({ error: 0.01, capacity });
    assert(alone.addMany(range(0, 20_000)).filter(Boolean).length > 19_700);
    assert.deepEqual(alone.hasMany(new Set(range(0, 20_000).map(String))), Array(20_000).fill(true));
    assert(alone.hasMany(range(20_000, 40_000)).filter(Boolean).length < 260);
    assert.equal(alone.stats().errorTarget, 0.01);
  }
});

test("every spelling of an item is the same item", () => {
  const alone = new Filter({ error: 1e-6 });
  assert.equal(alone.add(42), true);
  for (const same of ["42", 42n, Buffer.from("42"), Uint8Array.of(0, 52, 50).subarray(1)]) {
    assert.equal(alone.has(same), true);
    assert.equal(alone.add(same), false);
  }
  assert.deepEqual(alone.addMany(["", Buffer.alloc(0)]), [true, false]);
  assert.equal(alone.has("042"), false);
});

test("other types and broken strings are refused, and nothing is added", () => {
  const alone = new Filter();
  const broken = ["\ud83d", "x".repeat(300) + "\ude00"];
  for (const bad of [null, undefined, true, 1.5, NaN, 2 ** 53, {}, ["a"], ...broken]) {
    assert.throws(() => alone.add(bad), TypeError);
    assert.throws(() => alone.has(bad), TypeError);
    assert.throws(() => alone.addMany(["a", bad]), TypeError);
  }
  assert.throws(() => alone.addMany("abc"), /iterable of items/);
  assert.equal(alone.stats().items, 0);
});

test("bad and misspelt settings are refused", () => {
  assert.throws(() => new Filter({ error: 2 }), { kind: "InvalidArgument" });
  assert.throws(() => new Filter({ capacity: 1.5 }), /capacity must be an integer/);
  assert.throws(() => new Filter({ eror: 0.1 }), /no option "eror"/);
  assert.throws(() => new Filter(0.01), TypeError);
});

test("its bytes make an independent filter, and bad files are refused", () => {
  const alone = new Filter({ error: 1e-6 });
  alone.add("a");
  const copy = Filter.fromBytes(alone.toBytes());
  alone.add("b");
  assert.deepEqual(copy.hasMany(["a", "b"]), [true, false]);
  assert.throws(() => Filter.fromBytes(alone.toBytes().subarray(0, 20)), { kind: "InvalidData" });
  assert.throws(() => Filter.open("missing"), { kind: "FileNotFound" });
});
