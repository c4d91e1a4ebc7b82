package bloomline;

import static org.junit.Assert.assertTrue;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.locks.LockSupport;
import java.util.function.BooleanSupplier;

/** A real server on a socket of its own. */
final class Server implements AutoCloseable {
  private final Path socket = Files.createTempDirectory("server").resolve("socket");
  private final Process process;
  final String url = "unix://" + socket;

  Server() throws IOException {
    String module = System.getenv("BLOOMLINE_MODULE");
    process =
        new ProcessBuilder(
                "redis-server", "--port", "0", "--unixsocket", socket.toString(), "--save", "",
                "--logfile", "log", "--loadmodule", module)
            .directory(socket.getParent().toFile())
            .start();
    waitUntil(() -> cli("PING").equals("PONG"));
  }

  static void waitUntil(BooleanSupplier condition) {
    long deadline = System.nanoTime() + 30_000_000_000L;
    while (!condition.getAsBoolean()) {
      assertTrue("the condition never came true", System.nanoTime() < deadline);
      LockSupport.parkNanos(10_000_000);
    }
  }

  /** Sends a command from another process. */
  String cli(String... words) {
    List<String> command = new ArrayList<>(List.of("redis-cli", "-s", socket.toString()));
    command.addAll(List.of(words));
    try {
      return new String(new ProcessBuilder(command).start().getInputStream().readAllBytes()).trim();
    } catch (IOException cause) {
      throw new AssertionError(cause);
    }
  }

  void stop() {
    process.destroyForcibly().onExit().join();
  }

  @Override
  public void close() {
    stop();
  }
}
