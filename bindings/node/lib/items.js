"use strict";
// Items and options, in the form that the addon takes.

const { isUint8Array } = require("node:util").types;

/** A loop copies ASCII text up to this length faster than a call of `Buffer.write` does. */
const MAX_SHORT_LENGTH = 48;

/**
 * Returns an item as valid text or as bytes.
 * @param {unknown} item
 * @returns {string | Uint8Array}
 */
function check(item) {
  if (typeof item === "string") {
    // Node would turn half of a surrogate pair into U+FFFD, and so make different strings equal.
    if (item.isWellFormed()) return item;
    throw new TypeError("the string is not valid Unicode: it has a lone surrogate");
  }
  if (typeof item === "bigint" || Number.isSafeInteger(item)) return String(item);
  if (isUint8Array(item)) return item;
  if (typeof item === "number") {
    throw new TypeError(`an item must be an exact integer, not ${item}. Use a string or a bigint`);
  }
  const type = item === null ? "null" : typeof item;
  throw new TypeError(`an item must be a string, an integer or a Uint8Array, not ${type}`);
}

/**
 * Writes an item at `start`, and returns its length. Returns -1 if it might not fit.
 * @param {Buffer} buffer
 * @param {number} start
 * @param {unknown} item
 */
function write(buffer, start, item) {
  if (typeof item === "string") {
    const length = item.length;
    if (length <= MAX_SHORT_LENGTH && start + length <= buffer.length) {
      let all = 0;
      for (let at = 0; at < length; at++) {
        const letter = item.charCodeAt(at);
        all |= letter;
        buffer[start + at] = letter;
      }
      if (all < 0x80) return length;
    }
  }
  return writeAny(buffer, start, check(item));
}

/**
 * @param {Buffer} buffer
 * @param {number} start
 * @param {string | Uint8Array} item
 */
function writeAny(buffer, start, item) {
  if (start + item.length > buffer.length) return -1;
  if (typeof item !== "string") {
    buffer.set(item, start);
    return item.length;
  }
  // `write` stops before a character that does not fit, and a character has up to four bytes.
  const length = buffer.write(item, start);
  return start + length + 4 <= buffer.length ? length : -1;
}

/** Items in one buffer. Each is its length, as four bytes in little-endian order, and its bytes. */
class Packer {
  #buffer = Buffer.allocUnsafe(256);
  #length = 0;
  count = 0;

  /** @param {unknown} item */
  add(item) {
    const at = this.#length;
    let length;
    while ((length = write(this.#buffer, at + 4, item)) < 0) {
      const larger = Buffer.allocUnsafe(2 * this.#buffer.length);
      this.#buffer.copy(larger, 0, 0, at);
      this.#buffer = larger;
    }
    const buffer = this.#buffer;
    buffer[at] = length;
    buffer[at + 1] = length >>> 8;
    buffer[at + 2] = length >>> 16;
    buffer[at + 3] = length >>> 24;
    this.#length = at + 4 + length;
    this.count++;
  }

  /** Returns the packed items, and starts again. The next `add` overwrites them. */
  take() {
    const packed = this.#buffer.subarray(0, this.#length);
    this.#length = this.count = 0;
    return packed;
  }
}

/**
 * Returns a batch as it is. One string is refused, since it would give its letters.
 * @template T
 * @param {Iterable<T>} items
 */
function batch(items) {
  if (typeof items === "string" || isUint8Array(items) || !items?.[Symbol.iterator]) {
    throw new TypeError("a batch must be an iterable of items, such as an array");
  }
  return items;
}

/** @param {Iterable<unknown>} items */
function pack(items) {
  const packer = new Packer();
  for (const item of batch(items)) packer.add(item);
  return packer.take();
}

/**
 * Packs the names and values of the options that are given. The addon spells `minItems` `min_items`.
 * @param {object} [options]
 * @param {object} [positional] The other arguments of the call.
 */
function packOptions(options = {}, positional = {}) {
  if (typeof options !== "object") throw new TypeError("the options must be an object");
  const given = [...Object.entries(options ?? {}), ...Object.entries(positional)];
  return pack(
    given
      .filter(([, value]) => value !== undefined && value !== null)
      .flatMap(([name, value]) => [
        name.replace(/[A-Z]/g, (letter) => `_${letter.toLowerCase()}`),
        typeof value === "number" || typeof value === "boolean" ? String(value) : value,
      ]),
  );
}

/**
 * Returns the addon's figures with names such as `localLookups`.
 * @param {object} figures
 * @returns {any}
 */
function renameFigures(figures) {
  /** @param {string} name */
  const rename = (name) => name.replace(/_(.)/g, (_, letter) => letter.toUpperCase());
  return Object.fromEntries(Object.entries(figures).map(([name, it]) => [rename(name), it]));
}

/**
 * Appends the addon's flags to a list of answers.
 * @param {Uint8Array} flags
 * @param {boolean[]} [answers]
 */
function booleans(flags, answers = []) {
  const start = answers.length;
  answers.length += flags.length;
  for (let at = 0; at < flags.length; at++) answers[start + at] = flags[at] !== 0;
  return answers;
}

module.exports = { Packer, batch, booleans, pack, packOptions, renameFigures, write };
