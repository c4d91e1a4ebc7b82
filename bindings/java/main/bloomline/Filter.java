package bloomline;

import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.nio.file.NoSuchFileException;
import java.nio.file.Path;

/**
 * A Bloom filter that needs no server. It keeps its rate however many items it gets.
 *
 * <p>Its memory is outside the Java heap. It is freed by {@link #close}, or else some time after
 * the filter has become unreachable.
 */
public final class Filter extends Membership {
  private Filter(String method, Options options) {
    super(Handle.create(method, options), Items.PER_CALL);
  }

  /** Returns an empty filter with this rate of false positives. It needs no capacity. */
  public static Filter create(double fpp) {
    return create(new Settings().error(fpp));
  }

  /** Returns an empty filter that is smaller and faster up to the expected number of items. */
  public static Filter create(long expectedInsertions, double fpp) {
    return create(new Settings().error(fpp).capacity(expectedInsertions));
  }

  /** Returns an empty filter. It takes the settings error, capacity and seed. */
  public static Filter create(Settings settings) {
    return new Filter("new", settings.options);
  }

  /** Reads a filter file, as {@link #save} and the tool's {@code build} and {@code pull} write. */
  public static Filter open(Path file) throws IOException {
    try {
      return new Filter("open", Options.NONE.with("path", file));
    } catch (BloomlineException cause) {
      throw asIoException(cause, file);
    }
  }

  /** Reads a stream to its end, as a filter file. */
  public static Filter readFrom(InputStream in) throws IOException {
    try {
      return new Filter("read", Options.NONE.with("bytes", in.readAllBytes()));
    } catch (BloomlineException cause) {
      throw new IOException(cause.getMessage(), cause);
    }
  }

  /** Writes a filter file. Whoever opens the path finds the old file or the new one, whole. */
  public void save(Path file) throws IOException {
    try {
      handle.run("save", Options.NONE.with("path", file));
    } catch (BloomlineException.Closed closed) {
      throw closed;
    } catch (BloomlineException cause) {
      throw asIoException(cause, file);
    }
  }

  /** Writes the bytes of a filter file. */
  public void writeTo(OutputStream out) throws IOException {
    out.write(handle.toBytes());
  }

  /** Returns a filter with the same items, which then changes on its own. */
  public Filter copy() {
    return new Filter("read", Options.NONE.with("bytes", handle.toBytes()));
  }

  /** Returns the expected rate of false positives, with the items that the filter has now. */
  public double expectedFpp() {
    return (Double) stats().get("error_now");
  }

  /** Frees the filter's memory. Later calls throw {@link BloomlineException.Closed}. */
  @Override
  public void close() {
    handle.run("close", Options.NONE);
  }

  private static IOException asIoException(BloomlineException cause, Path file) {
    return cause.kind().equals("FileNotFound")
        ? new NoSuchFileException(file.toString())
        : new IOException(cause.getMessage(), cause);
  }
}
