"use strict";

const { fileURLToPath } = require("node:url");
const { rethrow } = require("./errors.js");
const { booleans, pack, packOptions, renameFigures } = require("./items.js");
const { Local } = require("./local.js");
const { addon } = require("./native.js");

/** @import { Item } from "./native.js" */

/**
 * @typedef {object} FilterOptions
 * @property {number} [error] The highest rate of false positives. The default is 1%.
 * @property {number} [capacity] The items to make room for. It is optional, but makes the filter
 *   smaller and faster up to that size.
 * @property {number | bigint} [seed] Varies the hashing, for items that strangers choose.
 */

/**
 * @typedef {object} FilterStats
 * @property {number} items An add that was a false positive is not counted.
 * @property {number} capacity
 * @property {number} bytes
 * @property {number} errorTarget
 * @property {number} errorNow
 * @property {string} format
 */

/** The key of a private option, which names another way to make the filter. */
const METHOD = Symbol("method");

/** @param {string | URL} path */
const toPath = (path) => (path instanceof URL ? fileURLToPath(path) : path);

/** A Bloom filter that needs no server. It keeps its rate however many items it gets. */
class Filter {
  #local;

  /** @param {FilterOptions} [options] */
  constructor(options = {}) {
    const packed = packOptions(options);
    try {
      this.#local = new Local(addon.standalone(Reflect.get(options ?? {}, METHOD) ?? "new", packed));
    } catch (cause) {
      rethrow(cause);
    }
  }

  /**
   * Reads a filter file, as `save`, `bloomline build` and `bloomline pull` write it.
   * @param {string | URL} path
   */
  static open(path) {
    return new Filter(/** @type {FilterOptions} */ ({ [METHOD]: "open", path: toPath(path) }));
  }

  /**
   * Reads the bytes of a filter file.
   * @param {Uint8Array} bytes
   */
  static fromBytes(bytes) {
    return new Filter(/** @type {FilterOptions} */ ({ [METHOD]: "read", bytes }));
  }

  /**
   * Returns true for every item that was added, and for others at no more than the filter's rate.
   * @param {Item} item
   */
  has(item) {
    return this.#local.one(false, item);
  }

  /**
   * Returns what `has` says of each item.
   * @param {Iterable<Item>} items
   */
  hasMany(items) {
    return this.#local.inPieces("contains_local", items);
  }

  /**
   * Adds an item, and returns whether it was new.
   * @param {Item} item
   */
  add(item) {
    return this.#local.one(true, item);
  }

  /**
   * Adds the items in order, and returns whether each was new.
   * @param {Iterable<Item>} items
   */
  addMany(items) {
    return booleans(this.#local.call("add", pack(items)));
  }

  /**
   * Writes a filter file. Whoever opens the path finds the old file or the new one, whole.
   * @param {string | URL} path
   */
  save(path) {
    this.#local.call("save", undefined, packOptions({ path: toPath(path) }));
  }

  /**
   * Returns the bytes of the filter's file.
   * @returns {Uint8Array}
   */
  toBytes() {
    return this.#local.call("to_bytes");
  }

  /** @returns {FilterStats} */
  stats() {
    return renameFigures(this.#local.call("stats"));
  }

  /** Frees the filter's memory now. Later calls throw `Closed`. */
  close() {
    this.#local.call("close");
  }
}

module.exports = { Filter };
