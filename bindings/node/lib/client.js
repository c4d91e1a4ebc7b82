"use strict";

const { rethrow } = require("./errors.js");
const { packOptions } = require("./items.js");
const { addon } = require("./native.js");
const { Queue } = require("./queue.js");
const { replace } = require("./replacement.js");
const { SharedFilter } = require("./shared.js");

/** @import { Handle } from "./native.js" */
/** @import { Fill, ReplaceOptions } from "./replacement.js" */

/**
 * @typedef {object} ClientOptions
 * @property {number} [connectTimeoutSeconds] The limit for opening a connection. The default is 10.
 * @property {number} [replyTimeoutSeconds] The limit for a server's silence. The default is 120.
 * @property {number} [retryForSeconds] How long a call keeps trying in an outage. The default is 60.
 * @property {string} [cacert] The path of a PEM file of authorities to trust in place of the system's.
 * @property {string} [cert] The path of a PEM file of the client's certificate.
 * @property {string} [key] The path of a PEM file of that certificate's private key.
 * @property {string} [sni] The name to check servers' certificates against, in place of their hosts.
 */

/**
 * @typedef {object} OpenOptions
 * @property {number} [shards] The number of keys that the filter is spread over.
 * @property {boolean} [guard] For a filter in front of a database. While its key is missing or not
 *   ready, lookups give true in place of an error, so that the database is asked.
 */

/**
 * @typedef {object} Settings
 * @property {number} [error] The highest rate of false positives. The default is the server's.
 * @property {number} [capacity] The items to make room for. Only a counting filter needs it.
 * @property {"bloom" | "cuckoo" | "counting" | "window"} [family] The default is `"bloom"`, or
 *   `"window"` if a window is given.
 * @property {number} [windowSeconds] For how long a window filter remembers an item.
 * @property {number} [ttlSeconds] When a new key expires.
 * @property {number | bigint} [seed] Varies the hashing, for items that strangers choose.
 */

/** The connections to a server or a cluster, from `connect`. They do not keep the process alive. */
class Client {
  #handle;

  /** @param {Handle} handle */
  constructor(handle) {
    this.#handle = handle;
  }

  /** A client's calls are about different keys, so none waits for another. */
  #queue() {
    return new Queue(this.#handle);
  }

  /**
   * Creates a filter, or opens it if it exists with these settings.
   * @param {string | Uint8Array} name
   * @param {Settings & OpenOptions} [settings]
   */
  async create(name, settings) {
    return new SharedFilter(await this.#queue().call("create", packOptions(settings, { name })));
  }

  /**
   * Opens a filter of any family. It rejects with `NotFound` if the key does not exist.
   * @param {string | Uint8Array} name
   * @param {OpenOptions} [options]
   */
  async filter(name, options) {
    return new SharedFilter(await this.#queue().call("filter", packOptions(options, { name })));
  }

  /**
   * Does what `SharedFilter.replace` does, for a Bloom filter that need not exist yet. A new key is
   * not ready before the end, so no reader takes a part of the list for all of it.
   * @param {string | Uint8Array} name
   * @param {Fill} fill
   * @param {ReplaceOptions & OpenOptions} [options]
   */
  async replace(name, fill, options) {
    return replace(this.#queue(), packOptions(options, { name }), fill);
  }

  /** Closes the connections and the mirrors. Later calls fail with `Closed`. */
  async close() {
    await this.#queue().call("close");
  }
}

/**
 * Connects to a server, to any node of a cluster, or to the primary that Sentinels name.
 * @param {string} [url] `redis[s]://[USER:PASSWORD@]HOST[:PORT][/DB]`, `unix:///PATH`, or
 *   `redis+sentinel://HOST:PORT[,HOST:PORT...]/SERVICE[/DB]`.
 * @param {ClientOptions} [options]
 */
async function connect(url = "redis://127.0.0.1:6379", options) {
  const connecting = addon.callLater(undefined, "connect", packOptions(options, { url }));
  return new Client(await connecting.catch(rethrow));
}

module.exports = { Client, connect };
