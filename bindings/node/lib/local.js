"use strict";
// Calls that never wait for a server.

const { rethrow } = require("./errors.js");
const { Packer, batch, booleans, pack, packOptions, write } = require("./items.js");
const { addon } = require("./native.js");

/** @import { Handle, Item } from "./native.js" */

const NO_OPTIONS = packOptions();
/** How many items go in one call where a batch may be split. They stay in the cache. */
const ITEMS_PER_CALL = 4096;

/** Holds whether to add and then the answer, the item's length, and an item of up to 255 bytes. */
const scratch = Buffer.alloc(2 + 255);
const NO_ANSWER = 2;

/** The synchronous calls of a native object. */
class Local {
  #handle;
  #lookup;

  /** @param {Handle} handle */
  constructor(handle) {
    this.#handle = handle;
    this.#lookup = addon.bind(handle, scratch);
  }

  /**
   * @param {string} method
   * @param {Uint8Array} [items]
   * @param {Uint8Array} [options]
   */
  call(method, items, options = NO_OPTIONS) {
    try {
      return addon.callNow(this.#handle, method, options, items);
    } catch (cause) {
      rethrow(cause);
    }
  }

  /**
   * Adds or looks up a short item, and returns `undefined` if that takes the general path.
   * @param {boolean} isAdd
   * @param {Item} item
   */
  tryOne(isAdd, item) {
    const length = write(scratch, 2, item);
    if (length < 0) return undefined;
    scratch[0] = isAdd ? 1 : 0;
    scratch[1] = length;
    this.#lookup();
    return scratch[0] === NO_ANSWER ? undefined : scratch[0] === 1;
  }

  /**
   * @param {boolean} isAdd
   * @param {Item} item
   */
  one(isAdd, item) {
    return (
      this.tryOne(isAdd, item) ?? this.call(isAdd ? "add" : "contains_local", pack([item]))[0] === 1
    );
  }

  /**
   * Runs a method on any number of items, a piece at a time, and joins the answers.
   * @param {string} method
   * @param {Iterable<Item>} items
   */
  inPieces(method, items) {
    const packer = new Packer();
    /** @type {boolean[]} */
    const answers = [];
    for (const item of batch(items)) {
      packer.add(item);
      if (packer.count === ITEMS_PER_CALL) booleans(this.call(method, packer.take()), answers);
    }
    return booleans(this.call(method, packer.take()), answers);
  }
}

module.exports = { Local };
