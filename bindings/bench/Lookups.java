import bloomline.Client;
import bloomline.Filter;
import bloomline.Mirror;
import bloomline.Settings;
import bloomline.SharedFilter;
import com.google.common.hash.BloomFilter;
import com.google.common.hash.Funnels;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.lang.management.ManagementFactory;
import java.net.Socket;
import java.net.URI;
import java.nio.charset.StandardCharsets;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.function.LongSupplier;
import java.util.stream.LongStream;

/** Java's lookups, beside Guava's. Usage: Lookups URL */
class Lookups {
  static final int ITEMS = 1_000_000;
  static final int ROUNDS = 9;

  public static void main(String[] words) throws IOException {
    List<String> members = numbers(2);
    // Every other query is a member.
    List<String> queries = numbers(1);
    SharedFilter shared =
        Client.connect(words[0]).create("phones", new Settings().error(0.01).capacity(ITEMS));
    Filter sized = Filter.create(ITEMS, 0.01);
    Filter unsized = Filter.create(0.01);
    List.of(shared, sized, unsized).forEach(filter -> filter.putAll(members));
    BloomFilter<CharSequence> guava =
        BloomFilter.create(Funnels.stringFunnel(StandardCharsets.UTF_8), ITEMS, 0.01);
    members.forEach(guava::put);
    Mirror mirror = shared.mirror();

    Map<String, LongSupplier> rows = new LinkedHashMap<>();
    rows.put("Mirror", () -> count(mirror, queries));
    rows.put("Filter, sized", () -> count(sized, queries));
    rows.put("Filter, unsized", () -> count(unsized, queries));
    rows.put("Guava", () -> count(guava, queries));
    rows.put("Mirror.mightContainEach", () -> mirror.mightContainEach(queries).length);
    rows.put("Filter.mightContainEach", () -> sized.mightContainEach(queries).length);
    System.out.println("Java, CPU time of a lookup");
    compare(rows, ITEMS, ManagementFactory.getThreadMXBean()::getCurrentThreadCpuTime);

    System.out.println("Java, wall time for an item on the server");
    URI url = URI.create(words[0]);
    try (Socket socket = new Socket(url.getHost(), url.getPort())) {
      LongSupplier exists = () -> count(socket, queries.subList(0, 2000));
      compare(Map.of("BF.EXISTS on a bare socket", exists), 2000, System::nanoTime);
    }
  }

  static List<String> numbers(int step) {
    return LongStream.range(0, ITEMS).mapToObj(at -> "" + (13_000_000_000L + step * at)).toList();
  }

  // Each rival has a loop of its own, so that the compiler sees only its class there.
  static long count(bloomline.Membership filter, List<String> queries) {
    long found = 0;
    for (String query : queries) {
      found += filter.mightContain(query) ? 1 : 0;
    }
    return found;
  }

  static long count(BloomFilter<CharSequence> filter, List<String> queries) {
    long found = 0;
    for (String query : queries) {
      found += filter.mightContain(query) ? 1 : 0;
    }
    return found;
  }

  /** Does the least that any client must do. */
  static long count(Socket socket, List<String> queries) {
    long found = 0;
    try {
      for (String query : queries) {
        socket.getOutputStream().write(("BF.EXISTS phones " + query + "\r\n").getBytes());
        found += socket.getInputStream().readNBytes(":1\r\n".length())[1] - '0';
      }
    } catch (IOException cause) {
      throw new UncheckedIOException(cause);
    }
    return found;
  }

  /** Runs the rows in turn, several times, and prints each one's best time for an item. */
  static void compare(Map<String, LongSupplier> rows, int count, LongSupplier clock) {
    Map<String, Double> best = new LinkedHashMap<>();
    for (int round = 0; round < ROUNDS; round++) {
      rows.forEach(
          (name, run) -> {
            long start = clock.getAsLong();
            if (run.getAsLong() < count / 2) {
              throw new AssertionError(name + " has missed members");
            }
            best.merge(name, (clock.getAsLong() - start) / (double) count, Math::min);
          });
    }
    best.forEach((name, time) -> System.out.printf("%10.0f ns  %s%n", time, name));
  }
}
