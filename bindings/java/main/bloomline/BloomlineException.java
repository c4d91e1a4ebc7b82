package bloomline;

/** Why a call failed. The kinds that programs most often handle have their own subclasses. */
public class BloomlineException extends RuntimeException {
  private static final long serialVersionUID = 1;

  private final String kind;
  private final String outcome;

  private BloomlineException(String[] parts) {
    super(parts[2]);
    kind = parts[0];
    outcome = parts[1];
  }

  /** Returns the exception for the native library's text: a kind, an outcome and a message. */
  static RuntimeException fromNative(String text) {
    String[] parts = text.split(" ", 3);
    return switch (parts[0]) {
      case "NotFound" -> new NotFound(parts);
      case "NotReady" -> new NotReady(parts);
      case "Stale" -> new Stale(parts);
      case "TooFew" -> new TooFew(parts);
      case "Closed" -> new Closed(parts);
      case "InvalidArgument" -> new IllegalArgumentException(parts[2]);
      default -> new BloomlineException(parts);
    };
  }

  /** Returns the cause, such as {@code NotFound}, {@code Timeout} or {@code Permission}. */
  public String kind() {
    return kind;
  }

  /** Returns a write's fate: {@code NotApplied}, {@code PartlyApplied} or {@code Unknown}. */
  public String outcome() {
    return outcome;
  }

  /** The key does not exist, so it can say neither "present" nor "absent". */
  public static final class NotFound extends BloomlineException {
    private static final long serialVersionUID = 1;

    private NotFound(String[] parts) {
      super(parts);
    }
  }

  /** The key's first load has not finished, or it is a guard that may have lost adds. */
  public static final class NotReady extends BloomlineException {
    private static final long serialVersionUID = 1;

    private NotReady(String[] parts) {
      super(parts);
    }
  }

  /** A mirror's copy is not current, and the server could not be asked in its place. */
  public static final class Stale extends BloomlineException {
    private static final long serialVersionUID = 1;

    private Stale(String[] parts) {
      super(parts);
    }
  }

  /** A new list is shorter than it must be, so the old list stays. */
  public static final class TooFew extends BloomlineException {
    private static final long serialVersionUID = 1;

    private TooFew(String[] parts) {
      super(parts);
    }
  }

  /** The object has been closed. */
  public static final class Closed extends BloomlineException {
    private static final long serialVersionUID = 1;

    private Closed(String[] parts) {
      super(parts);
    }
  }
}
