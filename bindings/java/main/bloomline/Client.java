package bloomline;

/**
 * The connections to a server or a cluster.
 *
 * <p>A call that waits for a server ends if its thread is interrupted. It then throws a {@link
 * BloomlineException} of the kind {@code Interrupted}, and the thread stays interrupted.
 */
public final class Client implements AutoCloseable {
  private final Handle handle;

  private Client(Handle handle) {
    this.handle = handle;
  }

  /**
   * Connects to a server, to any node of a cluster, or to the primary that Sentinels name.
   *
   * @param url {@code redis[s]://[USER:PASSWORD@]HOST[:PORT][/DB]}, {@code unix:///PATH}, or {@code
   *     redis+sentinel://HOST:PORT[,HOST:PORT...]/SERVICE[/DB]}
   */
  public static Client connect(String url) {
    return connect(url, new ClientOptions());
  }

  /** Does what {@link #connect(String)} does, with timeouts or certificates. */
  public static Client connect(String url, ClientOptions options) {
    return new Client(Handle.create("connect", options.options.with("url", url)));
  }

  /** Creates a Bloom filter with this rate of false positives, or opens it if it exists. */
  public SharedFilter create(String name, double fpp) {
    return create(name, new Settings().error(fpp));
  }

  /**
   * Creates a filter, or opens it if it exists with these settings. It takes all settings but
   * frozen and minItems.
   */
  public SharedFilter create(String name, Settings settings) {
    return new SharedFilter(handle.open("create", settings.options.with("name", name)));
  }

  /**
   * Opens a filter of any family.
   *
   * @throws BloomlineException.NotFound if the key does not exist
   */
  public SharedFilter filter(String name) {
    return filter(name, new Settings());
  }

  /** Does what {@link #filter(String)} does. It takes the settings shards and guard. */
  public SharedFilter filter(String name, Settings settings) {
    return new SharedFilter(handle.open("filter", settings.options.with("name", name)));
  }

  /**
   * Begins to load a Bloom filter that need not exist yet. A new key is not ready before the
   * commit. It takes the settings error, shards, guard, frozen and minItems.
   */
  public Replacement replace(String name, Settings settings) {
    return new Replacement(handle.open("replace", settings.options.with("name", name)));
  }

  /** Closes its connections and mirrors. Later calls throw {@link BloomlineException.Closed}. */
  @Override
  public void close() {
    handle.run("close", Options.NONE);
  }
}
