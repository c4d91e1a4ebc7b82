package bloomline;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.lang.invoke.MethodHandles;
import java.lang.invoke.VarHandle;
import java.math.BigInteger;
import java.nio.ByteOrder;
import java.util.Arrays;
import java.util.Iterator;

/** Items in one array. Each is its length, as four bytes in little-endian order, and its bytes. */
final class Items {
  /** How many items go in one call where a batch may be split. They stay in the cache. */
  static final int PER_CALL = 4096;

  /** Keeps a batch in one call, so that nothing is added if one of its items is refused. */
  static final int ALL_AT_ONCE = Integer.MAX_VALUE;

  private static final int MAX_BYTES = Integer.MAX_VALUE - 8;
  private static final VarHandle INTS =
      MethodHandles.byteArrayViewVarHandle(int[].class, ByteOrder.LITTLE_ENDIAN);

  private byte[] bytes = new byte[256];
  private int length;

  /** Returns the bytes of an item: the UTF-8 of text, or the decimal digits of an integer. */
  static byte[] encode(Object item) {
    if (item instanceof byte[] raw) {
      return raw;
    }
    if (item instanceof CharSequence
        || item instanceof Long
        || item instanceof Integer
        || item instanceof Short
        || item instanceof Byte
        || item instanceof BigInteger) {
      return utf8(item.toString());
    }
    String type = item == null ? "null" : item.getClass().getName();
    throw new IllegalArgumentException("an item must be text, an integer or byte[], not " + type);
  }

  /** The JDK would turn half of a surrogate pair into "?", and so make different strings equal. */
  private static byte[] utf8(String text) {
    for (int at = 0; at < text.length(); at++) {
      if (Character.isSurrogate(text.charAt(at))) {
        if (!Character.isSupplementaryCodePoint(text.codePointAt(at))) {
          throw new IllegalArgumentException(
              "the string is not valid Unicode: it has a lone surrogate at index " + at);
        }
        at++;
      }
    }
    return text.getBytes(UTF_8);
  }

  /** Returns up to eight characters in little-endian order, or -1 if one of them is not ASCII. */
  static long asciiWord(String text, int start) {
    long word = 0;
    int all = 0;
    // A loop of a fixed length is unrolled whole.
    for (int at = 0; at < Long.BYTES; at++) {
      char letter = start + at < text.length() ? text.charAt(start + at) : 0;
      all |= letter;
      word |= (long) letter << (Byte.SIZE * at);
    }
    return all < 0x80 ? word : -1;
  }

  byte[] bytes() {
    return bytes;
  }

  int length() {
    return length;
  }

  /** Replaces the contents by the next items, up to {@code count} of them. */
  void refill(Iterator<?> items, int count) {
    length = 0;
    for (int taken = 0; taken < count && items.hasNext(); taken++) {
      add(items.next());
    }
  }

  void add(Object item) {
    if (item instanceof String text && addAscii(text)) {
      return;
    }
    byte[] encoded = encode(item);
    System.arraycopy(encoded, 0, makeRoom(encoded.length), length + Integer.BYTES, encoded.length);
    endItem(encoded.length);
  }

  private boolean addAscii(String text) {
    byte[] room = makeRoom(text.length());
    int start = length + Integer.BYTES;
    int all = 0;
    for (int at = 0; at < text.length(); at++) {
      char letter = text.charAt(at);
      all |= letter;
      room[start + at] = (byte) letter;
    }
    if (all < 0x80) {
      endItem(text.length());
    }
    return all < 0x80;
  }

  private byte[] makeRoom(int itemLength) {
    long needed = (long) length + Integer.BYTES + itemLength;
    if (needed > bytes.length) {
      if (needed > MAX_BYTES) {
        throw new IllegalArgumentException("a batch must be shorter than 2 GiB");
      }
      bytes = Arrays.copyOf(bytes, (int) Math.min(2 * needed, MAX_BYTES));
    }
    return bytes;
  }

  private void endItem(int itemLength) {
    INTS.set(bytes, length, itemLength);
    length += Integer.BYTES + itemLength;
  }
}
