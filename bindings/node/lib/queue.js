"use strict";
// Calls that may wait for a server.

const { rethrow } = require("./errors.js");
const { Packer, booleans, pack, packOptions } = require("./items.js");
const { addon } = require("./native.js");

/** @import { Handle, Item } from "./native.js" */

const NO_OPTIONS = packOptions();

/**
 * The asynchronous calls of a native object. They run on another thread, in the order in which they
 * were made. Single items that are waiting for the same method go as one batch.
 */
class Queue {
  #handle;
  /** @type {Promise<unknown>} */
  #last = Promise.resolve();
  /** @type {{method: string, packer: Packer, flags: Promise<Uint8Array>} | undefined} */
  #gathering;

  /** @param {Handle} handle */
  constructor(handle) {
    this.#handle = handle;
  }

  /**
   * @param {string} method
   * @param {Uint8Array} [options]
   * @param {() => Uint8Array} [items] Gives the items when the call's turn has come.
   * @returns {Promise<any>}
   */
  call(method, options = NO_OPTIONS, items) {
    this.#gathering = undefined;
    const result = this.#last.then(() => addon.callLater(this.#handle, method, options, items?.()));
    const nothing = () => {};
    this.#last = result.then(nothing, nothing);
    return result.catch(rethrow);
  }

  /**
   * @param {string} method
   * @param {Iterable<Item>} items
   * @param {Uint8Array} [options]
   */
  async each(method, items, options) {
    const packed = pack(items);
    return booleans(await this.call(method, options, () => packed));
  }

  /**
   * @param {string} method
   * @param {Item} item
   */
  async one(method, item) {
    let gathering = this.#gathering;
    const packer = gathering?.method === method ? gathering.packer : new Packer();
    const position = packer.count;
    packer.add(item);
    if (gathering?.packer !== packer) {
      const flags = this.call(method, NO_OPTIONS, () => {
        if (this.#gathering?.packer === packer) this.#gathering = undefined;
        return packer.take();
      });
      gathering = this.#gathering = { method, packer, flags };
    }
    return (await gathering.flags)[position] === 1;
  }
}

module.exports = { Queue };
