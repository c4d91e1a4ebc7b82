package bloomline;

import java.util.Collections;
import java.util.Map;

/**
 * A new list for a Bloom filter. Nobody sees it before {@link #commit}, and closing it without a
 * commit leaves the old list.
 */
public final class Replacement implements AutoCloseable {
  /**
   * The lengths of the lists before and after a replacement.
   *
   * @param oldItems the items that the filter counted when the replacement began
   * @param newItems the items of the new list, without the adds that came meanwhile
   */
  public record Counts(long oldItems, long newItems) {}

  private final Handle handle;

  Replacement(Handle handle) {
    this.handle = handle;
  }

  /** Adds an item to the new list. */
  public void put(Object item) {
    putAll(Collections.singleton(item));
  }

  /** Adds items to the new list. They are read in pieces, so there can be any number of them. */
  public void putAll(Iterable<?> items) {
    handle.each("add", items, Items.PER_CALL, Options.NONE);
  }

  /**
   * Swaps the new list in. When this has returned, every mirror's lookups see it.
   *
   * @throws BloomlineException.TooFew if the list is shorter than {@link Settings#minItems}
   */
  public Counts commit() {
    Map<String, Object> counts = handle.run("commit", Options.NONE);
    return new Counts((Long) counts.get("old_items"), (Long) counts.get("new_items"));
  }

  /** Gives the new list up, unless it has been committed. */
  @Override
  public void close() {
    handle.run("close", Options.NONE);
  }
}
