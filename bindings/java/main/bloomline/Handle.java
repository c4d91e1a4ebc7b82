package bloomline;

import java.lang.ref.Cleaner;
import java.lang.ref.Reference;
import java.util.Arrays;
import java.util.Collections;
import java.util.Iterator;
import java.util.LinkedHashMap;
import java.util.Map;

/**
 * Owns a native object.
 *
 * <p>Closing the object releases what it holds, but its address stays valid until this handle is
 * unreachable. So a call needs no lock against {@code close}, only a fence that keeps the handle
 * reachable until the call has returned.
 */
final class Handle {
  private static final int MAX_LENGTH_IN_WORDS = 5 * Long.BYTES;
  private static final Cleaner CLEANER = Cleaner.create();

  static {
    NativeLibrary.load();
  }

  private final long address;

  private Handle(long address) {
    this.address = address;
    CLEANER.register(this, () -> free(address));
  }

  /** Makes a client or a standalone filter. */
  static Handle create(String method, Options options) {
    return new Handle(open(0, method, options.pack()));
  }

  /** Runs a method that returns a new object. */
  Handle open(String method, Options options) {
    try {
      return new Handle(open(address, method, options.pack()));
    } finally {
      Reference.reachabilityFence(this);
    }
  }

  /** Runs a method that takes no items, and returns its figures. */
  Map<String, Object> run(String method, Options options) {
    try {
      Map<String, Object> figures = new LinkedHashMap<>();
      run(address, method, options.pack(), figures);
      return Collections.unmodifiableMap(figures);
    } finally {
      Reference.reachabilityFence(this);
    }
  }

  /** Runs a method on items, in calls of at most {@code perCall} items, and joins the answers. */
  boolean[] each(String method, Iterable<?> items, int perCall, Options options) {
    Iterator<?> rest = items.iterator();
    Items piece = new Items();
    boolean[] answers = {};
    int count = 0;
    try {
      do {
        piece.refill(rest, perCall);
        boolean[] more = each(address, method, piece.bytes(), piece.length(), options.pack());
        if (count + more.length > answers.length) {
          answers = Arrays.copyOf(answers, Math.max(count + more.length, 2 * count));
        }
        System.arraycopy(more, 0, answers, count, more.length);
        count += more.length;
      } while (rest.hasNext());
    } finally {
      Reference.reachabilityFence(this);
    }
    return count == answers.length ? answers : Arrays.copyOf(answers, count);
  }

  /** Adds or looks up one item. Short ASCII text goes in registers, and needs no allocation. */
  boolean one(boolean isAdd, Object item) {
    try {
      if (item instanceof String text && text.length() <= MAX_LENGTH_IN_WORDS) {
        int length = text.length();
        long word0 = Items.asciiWord(text, 0);
        long word1 = length > 8 ? Items.asciiWord(text, 8) : 0;
        long word2 = length > 16 ? Items.asciiWord(text, 16) : 0;
        long word3 = length > 24 ? Items.asciiWord(text, 24) : 0;
        long word4 = length > 32 ? Items.asciiWord(text, 32) : 0;
        if ((word0 | word1 | word2 | word3 | word4) >= 0) {
          return oneInWords(address, isAdd, length, word0, word1, word2, word3, word4);
        }
      }
      byte[] bytes = Items.encode(item);
      return oneInArray(address, isAdd, bytes, bytes.length);
    } finally {
      Reference.reachabilityFence(this);
    }
  }

  /** Returns the bytes of a standalone filter's file. */
  byte[] toBytes() {
    try {
      return toBytes(address);
    } finally {
      Reference.reachabilityFence(this);
    }
  }

  /** Native code calls this to throw an error. */
  private static void fail(String text) {
    throw BloomlineException.fromNative(text);
  }

  /** Native code calls this now and then during a long call. */
  private static boolean isInterrupted() {
    return Thread.currentThread().isInterrupted();
  }

  private static native long open(long parent, String method, byte[] options);

  private static native void free(long address);

  private static native void run(
      long address, String method, byte[] options, Map<String, Object> figures);

  private static native boolean[] each(
      long address, String method, byte[] items, int length, byte[] options);

  private static native boolean oneInWords(
      long address, boolean isAdd, int length, long w0, long w1, long w2, long w3, long w4);

  private static native boolean oneInArray(long address, boolean isAdd, byte[] item, int length);

  private static native byte[] toBytes(long address);
}
