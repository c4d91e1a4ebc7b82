"use strict";
// Loads the addon, and declares its functions.

const { existsSync } = require("node:fs");
const { join } = require("node:path");

/**
 * Text is taken as its UTF-8 and an integer as its decimal digits, so `42` and `"42"` are one item.
 * @typedef {string | number | bigint | Uint8Array} Item
 */

/** @typedef {object} Handle A native object. */

/**
 * @typedef {object} Addon
 * @property {(method: string, options: Uint8Array) => Handle} standalone
 * @property {(handle: Handle, method: string, options: Uint8Array, items?: Uint8Array) => any} callNow
 * @property {(handle: Handle | undefined, method: string, options: Uint8Array, items?: Uint8Array) => Promise<any>} callLater
 * @property {(handle: Handle, scratch: Uint8Array) => () => void} bind
 */

const platform = `${process.platform}-${process.arch}`;
const path = join(__dirname, "..", "native", `${platform}.node`);
if (!existsSync(path)) {
  throw new Error(`this package of Bloomline was not built for ${platform}`);
}

/** @type {Addon} */
const addon = require(path);

module.exports = { addon };
