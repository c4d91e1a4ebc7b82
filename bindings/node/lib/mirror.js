"use strict";

const { renameFigures } = require("./items.js");
const { Local } = require("./local.js");
const { Queue } = require("./queue.js");

/** @import { Handle, Item } from "./native.js" */

/**
 * @typedef {object} MirrorStats
 * @property {number} localLookups
 * @property {number} serverLookups
 * @property {number} reloads
 * @property {boolean} current Whether the copy may answer now.
 * @property {number} items
 * @property {number} bytes
 */

/**
 * A copy of a Bloom filter in this process, which the server keeps current. It comes from
 * `SharedFilter.mirror`, and does not keep the process alive.
 */
class Mirror {
  #local;
  #queue;
  /** Lookups have a queue of their own, since an add can wait for a long time in an outage. */
  #lookups;

  /** @param {Handle} handle */
  constructor(handle) {
    this.#local = new Local(handle);
    this.#queue = new Queue(handle);
    this.#lookups = new Queue(handle);
  }

  /**
   * Returns the copy's answer at once. It throws `Stale` where `contains` would ask the server.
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
   * Gives the copy's answer. While the copy is not current it asks the server, and rejects with
   * `Stale` if that fails.
   * @param {Item} item
   */
  async contains(item) {
    return this.#local.tryOne(false, item) ?? this.#lookups.one("contains", item);
  }

  /**
   * Gives what `contains` says of each item.
   * @param {Iterable<Item>} items
   */
  containsMany(items) {
    return this.#lookups.each("contains", items);
  }

  /**
   * Adds an item on the server, and gives whether it was new. Every mirror's lookups then see it.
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

  /** Waits until the copy has every earlier write of any client. */
  async sync() {
    await this.#queue.call("sync");
  }

  /** @returns {MirrorStats} */
  stats() {
    return renameFigures(this.#local.call("stats"));
  }

  /** Ends the mirror's threads and frees its copy. Later lookups throw `Closed`. */
  async close() {
    // This returns once the earlier lookups have.
    await this.#lookups.call("stats");
    await this.#queue.call("close");
  }
}

module.exports = { Mirror };
