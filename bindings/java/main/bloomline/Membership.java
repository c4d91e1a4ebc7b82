package bloomline;

import java.util.Map;
import java.util.function.Predicate;

/**
 * A set that may hold a few items too many, and never one too few.
 *
 * <p>An item is a {@link CharSequence}, an integer ({@code int}, {@code long}, {@code short},
 * {@code byte} or {@link java.math.BigInteger}) or a {@code byte[]}. Text is taken as its UTF-8 and
 * an integer as its decimal digits, so {@code 42} and {@code "42"} are one item, here and in every
 * other client. Anything else, and a string that is not valid Unicode, is refused with an {@link
 * IllegalArgumentException}.
 */
public abstract class Membership implements Predicate<Object>, AutoCloseable {
  final Handle handle;
  private final int lookupsPerCall;

  Membership(Handle handle, int lookupsPerCall) {
    this.handle = handle;
    this.lookupsPerCall = lookupsPerCall;
  }

  /** Returns true for every item that was put, and for others at no more than the filter's rate. */
  public final boolean mightContain(Object item) {
    return handle.one(false, item);
  }

  /** Does what {@link #mightContain} does. */
  @Override
  public final boolean test(Object item) {
    return mightContain(item);
  }

  /** Returns what {@link #mightContain} says of each item. This is faster than a loop. */
  public final boolean[] mightContainEach(Iterable<?> items) {
    return handle.each("contains", items, lookupsPerCall, Options.NONE);
  }

  /** Adds an item, and returns whether it was new. Every mirror's lookups then see it. */
  public final boolean put(Object item) {
    return handle.one(true, item);
  }

  /** Adds the items in order, and returns whether each was new. */
  public final boolean[] putAll(Iterable<?> items) {
    return handle.each("add", items, Items.ALL_AT_ONCE, Options.NONE);
  }

  /** Returns the number of items. An add that was a false positive is not counted. */
  public final long approximateElementCount() {
    return (Long) stats().get("items");
  }

  /**
   * Returns named figures, such as {@code items} and {@code bytes}. Each value is a {@link Long}, a
   * {@link Double}, a {@link Boolean} or a {@link String}.
   */
  public final Map<String, Object> stats() {
    return handle.run("stats", Options.NONE);
  }

  /** Frees what it holds in this process. */
  @Override
  public abstract void close();
}
