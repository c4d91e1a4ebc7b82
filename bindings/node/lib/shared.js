"use strict";

const { batch, packOptions, renameFigures } = require("./items.js");
const { Mirror } = require("./mirror.js");
const { Queue } = require("./queue.js");
const { replace } = require("./replacement.js");

/** @import { FilterStats } from "./filter.js" */
/** @import { Handle, Item } from "./native.js" */
/** @import { Fill, ReplaceOptions } from "./replacement.js" */

/**
 * @typedef {FilterStats & {family: string, shards: number, ready: boolean, rebuilding: boolean,
 *   guard: boolean, window?: number}} SharedFilterStats
 */

/**
 * A filter on the server, from `Client.create` or `Client.filter`.
 *
 * A missing key rejects with `NotFound` and an unready one with `NotReady`, so neither is taken for
 * "absent". An add never creates a key. There is no `has`, since `if` takes any promise for true.
 */
class SharedFilter {
  #queue;

  /** @param {Handle} handle */
  constructor(handle) {
    this.#queue = new Queue(handle);
  }

  /**
   * Gives true for every item that was added, and for others at no more than the filter's rate.
   * @param {Item} item
   */
  contains(item) {
    return this.#queue.one("contains", item);
  }

  /**
   * Gives what `contains` says of each item.
   * @param {Iterable<Item>} items
   */
  containsMany(items) {
    return this.#queue.each("contains", items);
  }

  /**
   * Adds an item, and gives whether it was new. Every mirror's lookups then see it.
   * @param {Item} item
   */
  add(item) {
    return this.#queue.one("add", item);
  }

  /**
   * Adds the items in order, and gives whether each was new.
   * @param {Iterable<Item>} items
   */
  addMany(items) {
    return this.#queue.each("add", items);
  }

  /**
   * Removes one copy of an item from a cuckoo or counting filter, and gives whether it had one.
   * Delete only what was added. Deleting a false positive removes a copy of another item.
   * @param {Item} item
   */
  delete(item) {
    return this.#queue.one("delete", item);
  }

  /**
   * Deletes the items in order, and gives whether each was there.
   * @param {Iterable<Item>} items
   */
  deleteMany(items) {
    return this.#queue.each("delete", items);
  }

  /**
   * Adds the first `limit` items that a window filter does not hold, and gives them. Two callers
   * never pick the same item.
   * @template {Item} T
   * @param {Iterable<T>} items
   * @param {number} limit
   */
  async pickNew(items, limit) {
    const candidates = [...batch(items)];
    const picked = await this.#queue.each("pick_new", candidates, packOptions({ limit }));
    return candidates.filter((_, at) => picked[at]);
  }

  /**
   * Replaces this Bloom filter's whole list by what `fill` adds. If it throws, the old list stays.
   * Adds that any client makes meanwhile are kept, so query for the list inside `fill`.
   * @param {Fill} fill
   * @param {ReplaceOptions} [options]
   */
  async replace(fill, options) {
    return replace(this.#queue, packOptions(options), fill);
  }

  /**
   * Loads a copy of this Bloom filter, which the server then keeps current.
   * @param {object} [options]
   * @param {number} [options.maxStaleSeconds] For how long the copy still answers after it has lost
   *   the server. Such an answer can be an outdated "absent". The default is zero.
   */
  async mirror(options) {
    return new Mirror(await this.#queue.call("mirror", packOptions(options)));
  }

  /** @returns {Promise<SharedFilterStats>} */
  async stats() {
    return renameFigures(await this.#queue.call("stats"));
  }
}

module.exports = { SharedFilter };
