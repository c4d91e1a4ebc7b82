"use strict";

const { pack, renameFigures } = require("./items.js");
const { Local } = require("./local.js");
const { Queue } = require("./queue.js");

/** @import { Handle, Item } from "./native.js" */

/**
 * @typedef {object} ReplaceOptions
 * @property {boolean} [frozen] Builds a frozen filter, which is smaller. It still takes adds.
 * @property {number} [minItems] The shortest list to accept. The default is nine tenths of the old.
 * @property {number} [error] The new rate of false positives. The default is the old one.
 */

/** @typedef {{oldItems: number, newItems: number}} Replaced */
/** @typedef {(fresh: Replacement) => unknown} Fill Adds the new list. It may return a promise. */

/** A new list for a Bloom filter. It is built in this process, so its calls are synchronous. */
class Replacement {
  #local;

  /** @param {Handle} handle */
  constructor(handle) {
    this.#local = new Local(handle);
  }

  /**
   * Adds an item to the new list.
   * @param {Item} item
   */
  add(item) {
    this.#local.call("add", pack([item]));
  }

  /**
   * Adds items to the new list. They may come from a generator of any length.
   * @param {Iterable<Item>} items
   */
  addMany(items) {
    this.#local.inPieces("add", items);
  }
}

/**
 * Begins a replacement, has it filled, and commits it. An error leaves the old list.
 * @param {Queue} parent
 * @param {Uint8Array} options
 * @param {Fill} fill
 * @returns {Promise<Replaced>}
 */
async function replace(parent, options, fill) {
  if (typeof fill !== "function") throw new TypeError("replace needs a function that adds the list");
  const handle = await parent.call("replace", options);
  const queue = new Queue(handle);
  try {
    await fill(new Replacement(handle));
  } catch (cause) {
    await queue.call("close");
    throw cause;
  }
  return renameFigures(await queue.call("commit"));
}

module.exports = { Replacement, replace };
