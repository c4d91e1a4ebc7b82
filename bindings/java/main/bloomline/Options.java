package bloomline;

import java.nio.file.Path;
import java.time.Duration;
import java.util.Arrays;
import java.util.HashMap;
import java.util.Map;
import java.util.Objects;

/** The named arguments of a native call. It is immutable. */
record Options(Map<String, Object> values) {
  static final Options NONE = new Options(Map.of());

  /** Returns a copy that has this value too. Numbers and flags go as text. */
  Options with(String name, Object value) {
    Objects.requireNonNull(value, name);
    Map<String, Object> more = new HashMap<>(values);
    if (value instanceof Duration time) {
      more.put(name, Double.toString(time.getSeconds() + time.getNano() / 1e9));
    } else if (value instanceof Path path) {
      more.put(name, path.toFile().getPath());
    } else {
      more.put(name, value instanceof byte[] ? value : value.toString());
    }
    return new Options(more);
  }

  byte[] pack() {
    Items items = new Items();
    values.forEach(
        (name, value) -> {
          items.add(name);
          items.add(value);
        });
    return Arrays.copyOf(items.bytes(), items.length());
  }
}
