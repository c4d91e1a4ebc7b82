package bloomline;

import static org.junit.Assert.assertEquals;
import static org.junit.Assert.assertFalse;
import static org.junit.Assert.assertThrows;
import static org.junit.Assert.assertTrue;

import java.io.File;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.FutureTask;
import java.util.concurrent.TimeUnit;
import org.junit.AfterClass;
import org.junit.BeforeClass;
import org.junit.Test;

/** No misuse may crash the JVM, hang it, or leave anything behind. */
public class MisuseTest {
  private static Server server;

  @BeforeClass
  public static void start() throws IOException {
    server = new Server();
    Client.connect(server.url).create("phones", new Settings().capacity(100_000)).put("a");
  }

  @AfterClass
  public static void stop() {
    server.close();
  }

  @Test
  public void closeDuringLookupsOnOtherThreads() throws Exception {
    Client client = Client.connect(server.url);
    SharedFilter phones = client.filter("phones");
    Mirror local = phones.mirror();
    Filter alone = Filter.create(0.01);
    alone.put("a");
    CountDownLatch started = new CountDownLatch(3);
    List<FutureTask<?>> readers = new ArrayList<>();
    for (Membership each : List.of(phones, local, alone)) {
      Runnable lookUp =
          () -> {
            started.countDown();
            while (each.mightContain("a")) {
              assertTrue(each.mightContainEach(Collections.nCopies(100, "a"))[99]);
            }
          };
      readers.add(inThread(() -> assertThrows(BloomlineException.Closed.class, lookUp::run)));
    }
    assertTrue(started.await(30, TimeUnit.SECONDS));
    for (AutoCloseable each : List.of(local, alone, client, local, alone, client)) {
      each.close();
    }
    for (FutureTask<?> reader : readers) {
      reader.get(30, TimeUnit.SECONDS);
    }
    for (Membership each : List.of(phones, local, alone)) {
      assertThrows(BloomlineException.Closed.class, () -> each.put("a"));
    }
  }

  /** The program that {@link #exitWithAnOpenMirror} runs. */
  public static void main(String[] words) {
    assertTrue(Client.connect(words[0]).filter("phones").mirror().mightContain("a"));
  }

  @Test
  public void exitWithAnOpenMirror() throws Exception {
    String java = ProcessHandle.current().info().command().orElseThrow();
    String classes = System.getProperty("java.class.path");
    Process process =
        new ProcessBuilder(java, "-cp", classes, getClass().getName(), server.url).start();
    try {
      assertTrue(process.waitFor(60, TimeUnit.SECONDS));
      assertEquals(0, process.exitValue());
    } finally {
      process.destroyForcibly();
    }
  }

  @Test
  public void anInterruptEndsTheWaitForTheServer() throws IOException {
    try (Server own = new Server();
        Client client = Client.connect(own.url)) {
      SharedFilter phones = client.create("phones", 0.01);
      own.stop();
      Thread.currentThread().interrupt();
      BloomlineException error = assertThrows(BloomlineException.class, () -> phones.test("a"));
      assertTrue(Thread.interrupted());
      assertEquals("Interrupted", error.kind());
    }
  }

  @Test
  public void panicsAreExceptions() {
    try (Client client = Client.connect(server.url)) {
      for (Membership each : List.of(Filter.create(0.01), client.filter("phones"))) {
        Runnable panic = () -> each.handle.run("unknown", Options.NONE);
        assertEquals("Internal", assertThrows(BloomlineException.class, panic::run).kind());
        assertFalse(each.mightContain("b"));
      }
    }
  }

  @Test
  public void nothingIsLeftAfter1000OpensAndCloses() throws IOException {
    long before = threadsAndFiles();
    openAndClose(50);
    long memory = residentKilobytes();
    // Each round holds more than 200 KB while it is open.
    openAndClose(1000);
    Server.waitUntil(() -> threadsAndFiles() <= before);
    assertTrue(residentKilobytes() - memory < 50_000);
  }

  private static void openAndClose(int times) {
    for (int round = 0; round < times; round++) {
      try (Client client = Client.connect(server.url);
          Mirror local = client.filter("phones").mirror();
          Filter alone = Filter.create(100_000, 0.01)) {
        assertTrue(local.mightContain("a") && alone.put("a"));
      }
      if (round % 100 == 0) {
        System.gc();
      }
    }
  }

  private static long threadsAndFiles() {
    return new File("/proc/self/task").list().length + new File("/proc/self/fd").list().length;
  }

  private static long residentKilobytes() throws IOException {
    String status = Files.readString(Path.of("/proc/self/status"));
    return Long.parseLong(status.replaceAll("(?s).*VmRSS:\\s*(\\d+).*", "$1"));
  }

  private static FutureTask<?> inThread(Runnable work) {
    FutureTask<?> task = new FutureTask<>(work, null);
    new Thread(task).start();
    return task;
  }
}
