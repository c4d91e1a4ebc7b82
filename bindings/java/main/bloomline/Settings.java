package bloomline;

import java.time.Duration;

/**
 * The settings of a filter. Each method returns a changed copy.
 *
 * <p>A call refuses a setting that it cannot obey, so its docs say which it takes.
 */
public final class Settings {
  /** The kinds of filter on a server. */
  public enum Family {
    /** Adds and tests. Only this family has mirrors and replacements. */
    BLOOM,
    /** Also deletes. */
    CUCKOO,
    /** Also deletes, and has a fixed size. */
    COUNTING,
    /** Forgets an item some time after its latest add. */
    WINDOW
  }

  final Options options;

  /** Starts with the defaults. */
  public Settings() {
    this(Options.NONE);
  }

  private Settings(Options options) {
    this.options = options;
  }

  /** Sets the highest rate of false positives, between 0 and 1. */
  public Settings error(double rate) {
    return new Settings(options.with("error", rate));
  }

  /**
   * Makes room for this many items. Only a counting filter needs it. The others grow, but are
   * smaller and faster if it is given.
   */
  public Settings capacity(long items) {
    return new Settings(options.with("capacity", items));
  }

  /** Spreads the items over this many keys, named {@code NAME:0} and so on. */
  public Settings shards(int count) {
    return new Settings(options.with("shards", count));
  }

  /**
   * Marks a filter that stands in front of a database. While its key is missing or not ready,
   * lookups answer true in place of throwing, so that the database is asked.
   */
  public Settings guard(boolean isGuard) {
    return new Settings(options.with("guard", isGuard));
  }

  /** Sets the kind of filter. The default is a Bloom filter, unless a window is given. */
  public Settings family(Family family) {
    return new Settings(options.with("family", family));
  }

  /** Sets for how long a window filter remembers an item, in whole seconds. */
  public Settings window(Duration window) {
    return new Settings(options.with("window_seconds", window));
  }

  /** Sets when a new key expires, in whole seconds. */
  public Settings ttl(Duration ttl) {
    return new Settings(options.with("ttl_seconds", ttl));
  }

  /** Varies the hashing, for items that strangers choose. */
  public Settings seed(long seed) {
    return new Settings(options.with("seed", seed));
  }

  /** Has a replacement build a frozen filter, which is smaller. It still takes adds. */
  public Settings frozen(boolean isFrozen) {
    return new Settings(options.with("frozen", isFrozen));
  }

  /**
   * Sets the shortest list that a replacement accepts. The default is nine tenths of the old list,
   * because an export that was cut short looks like a whole one.
   */
  public Settings minItems(long count) {
    return new Settings(options.with("min_items", count));
  }
}
