"use strict";
// Bloom filters that are shared through Redis and looked up in the process.

const { Client, connect } = require("./client.js");
const { BloomlineError, Closed, NotFound, NotReady, Stale, TooFew } = require("./errors.js");
const { Filter } = require("./filter.js");
const { Mirror } = require("./mirror.js");
const { Replacement } = require("./replacement.js");
const { SharedFilter } = require("./shared.js");

/** @typedef {import("./native.js").Item} Item */

module.exports = {
  BloomlineError,
  Client,
  Closed,
  Filter,
  Mirror,
  NotFound,
  NotReady,
  Replacement,
  SharedFilter,
  Stale,
  TooFew,
  connect,
};
