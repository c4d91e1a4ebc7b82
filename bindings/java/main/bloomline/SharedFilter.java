package bloomline;

import java.time.Duration;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.stream.IntStream;

/**
 * A filter on the server: one key, or a sharded set of keys. It needs no closing.
 *
 * <p>A missing key throws {@link BloomlineException.NotFound} and an unready one {@link
 * BloomlineException.NotReady}, so neither is taken for "absent". An add never creates a key.
 */
public final class SharedFilter extends Membership {
  SharedFilter(Handle handle) {
    super(handle, Items.ALL_AT_ONCE);
  }

  /**
   * Removes one copy of an item from a cuckoo or counting filter, and returns whether it had one.
   * Delete only what was put. Deleting a false positive removes a copy of another item.
   */
  public boolean delete(Object item) {
    return deleteAll(Collections.singleton(item))[0];
  }

  /** Deletes the items in order, and returns whether each was there. */
  public boolean[] deleteAll(Iterable<?> items) {
    return handle.each("delete", items, Items.ALL_AT_ONCE, Options.NONE);
  }

  /**
   * Adds the first {@code limit} items that a window filter does not hold, and returns them. Two
   * callers never pick the same item.
   */
  public <T> List<T> pickNew(Iterable<? extends T> items, int limit) {
    List<T> candidates = new ArrayList<>();
    items.forEach(candidates::add);
    Options options = Options.NONE.with("limit", limit);
    boolean[] picked = handle.each("pick_new", candidates, Items.ALL_AT_ONCE, options);
    return IntStream.range(0, picked.length)
        .filter(at -> picked[at])
        .mapToObj(candidates::get)
        .toList();
  }

  /**
   * Begins to replace this Bloom filter's whole list. Adds that any client makes from now on are
   * kept, so begin before you query for the list.
   */
  public Replacement replace() {
    return replace(new Settings());
  }

  /** Does what {@link #replace()} does. It takes the settings error, frozen and minItems. */
  public Replacement replace(Settings settings) {
    return new Replacement(handle.open("replace", settings.options));
  }

  /** Loads a copy of this Bloom filter, which the server then keeps current. */
  public Mirror mirror() {
    return mirror(Duration.ZERO);
  }

  /**
   * Does what {@link #mirror()} does.
   *
   * @param maxStale for how long the copy still answers after it has lost the server. Such an
   *     answer can be an outdated "absent".
   */
  public Mirror mirror(Duration maxStale) {
    return new Mirror(handle.open("mirror", Options.NONE.with("max_stale_seconds", maxStale)));
  }

  /** Does nothing, since the connections belong to the {@link Client}. */
  @Override
  public void close() {}
}
