import { readFileSync } from "node:fs";
import { Filter, connect } from "bloomline";

const [action, url, path, ...names] = process.argv.slice(2);
const parsers = {
  text: (value) => Buffer.from(value, "hex").toString(),
  integer: (value) => (Number.isSafeInteger(Number(value)) ? Number(value) : BigInt(value)),
  bytes: (value) => Buffer.from(value, "hex"),
};
const lines = readFileSync(path, "utf8").split("\n");
const items = lines.map((line) => line.split(" ")).map(([kind, value]) => parsers[kind](value));
const print = (answers) => console.log(String(answers.filter((it) => it === true).length));

const client = await connect(url);
for (const name of names) {
  const shared = await client.filter(name);
  if (action === "write") {
    for (const item of items) await shared.add(item);
    const alone = new Filter({ error: 1e-6 });
    alone.addMany(items);
    alone.save(name);
    continue;
  }
  for (const each of [shared, await shared.mirror()]) {
    print(await Promise.all(items.map((item) => each.contains(item))));
    print(await each.containsMany(items));
  }
  const alone = Filter.open(name);
  print(items.map((item) => alone.has(item)));
  print(alone.hasMany(items));
}
