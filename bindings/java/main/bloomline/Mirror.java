package bloomline;

/**
 * A copy of a Bloom filter in this process, which the server keeps current.
 *
 * <p>A lookup does no I/O while the copy is current. At other times it asks the server, and throws
 * {@link BloomlineException.Stale} if that fails. Adds go to the server. Its {@link #stats} include
 * {@code local_lookups}, {@code server_lookups} and {@code reloads}.
 */
public final class Mirror extends Membership {
  Mirror(Handle handle) {
    super(handle, Items.PER_CALL);
  }

  /** Waits until the copy has every earlier write of any client. */
  public void sync() {
    handle.run("sync", Options.NONE);
  }

  /** Ends its threads and frees its copy. Later lookups throw {@link BloomlineException.Closed}. */
  @Override
  public void close() {
    handle.run("close", Options.NONE);
  }
}
