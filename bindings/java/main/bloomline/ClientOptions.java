package bloomline;

import java.nio.file.Path;
import java.time.Duration;

/** How a client connects, and how long it waits. Each method returns a changed copy. */
public final class ClientOptions {
  final Options options;

  /** Starts with the defaults. */
  public ClientOptions() {
    this(Options.NONE);
  }

  private ClientOptions(Options options) {
    this.options = options;
  }

  /** Sets the limit for opening a connection. The default is 10 seconds. */
  public ClientOptions connectTimeout(Duration limit) {
    return new ClientOptions(options.with("connect_timeout_seconds", limit));
  }

  /** Sets the limit for a server's silence. The default is 120 seconds. */
  public ClientOptions replyTimeout(Duration limit) {
    return new ClientOptions(options.with("reply_timeout_seconds", limit));
  }

  /** Sets how long a call keeps trying during an outage. The default is 60 seconds. */
  public ClientOptions retryFor(Duration limit) {
    return new ClientOptions(options.with("retry_for_seconds", limit));
  }

  /** Trusts the authorities in this PEM file in place of the system's. */
  public ClientOptions cacert(Path file) {
    return new ClientOptions(options.with("cacert", file));
  }

  /** Gives the PEM files of the client's certificate and its private key. */
  public ClientOptions cert(Path certificate, Path key) {
    return new ClientOptions(options.with("cert", certificate).with("key", key));
  }

  /** Sets the name to check servers' certificates against, in place of their hosts. */
  public ClientOptions sni(String name) {
    return new ClientOptions(options.with("sni", name));
  }
}
