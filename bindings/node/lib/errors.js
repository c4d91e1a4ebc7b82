"use strict";

/** The base of all errors of this package, apart from a `TypeError` for a bad item. */
class BloomlineError extends Error {
  /**
   * @param {string} message
   * @param {string} kind
   * @param {string} outcome
   */
  constructor(message, kind, outcome) {
    super(message);
    this.name = this.constructor.name;
    /** The cause, such as `"NotFound"`, `"Timeout"` or `"Permission"`. */
    this.kind = kind;
    /** What became of a write: `"NotApplied"`, `"PartlyApplied"` or `"Unknown"`. */
    this.outcome = outcome;
  }
}

/** The key does not exist, so it can say neither "present" nor "absent". */
class NotFound extends BloomlineError {}

/** The key's first load has not finished, or it is a guard that may have lost adds. */
class NotReady extends BloomlineError {}

/** A mirror's copy is not current, and the server was not or could not be asked in its place. */
class Stale extends BloomlineError {}

/** A new list is shorter than `minItems`, so the old list stays. */
class TooFew extends BloomlineError {}

/** The object has been closed. */
class Closed extends BloomlineError {}

/** @type {Record<string, typeof BloomlineError | undefined>} */
const CLASSES = { NotFound, NotReady, Stale, TooFew, Closed };

/**
 * Throws the error for one of the addon, whose text is a kind, an outcome and a message.
 * @param {unknown} cause
 * @returns {never}
 */
function rethrow(cause) {
  const text = cause instanceof Error ? cause.message : "";
  const parts = /^(\w+) (NotApplied|PartlyApplied|Unknown) (.*)$/s.exec(text);
  if (!parts) throw cause;
  const [, kind, outcome, message] = parts;
  throw new (CLASSES[kind] ?? BloomlineError)(message, kind, outcome);
}

module.exports = { BloomlineError, NotFound, NotReady, Stale, TooFew, Closed, rethrow };
