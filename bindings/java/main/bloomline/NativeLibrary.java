package bloomline;

import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Locale;

/** Loads the native library from the jar. */
final class NativeLibrary {
  private NativeLibrary() {}

  /** The system can load only a file, so the library is copied to one for a moment. */
  static void load() {
    String system = System.getProperty("os.name").toLowerCase(Locale.ROOT);
    String platform =
        system.replace("mac os x", "darwin")
            + "-"
            + System.getProperty("os.arch").replace("amd64", "x86_64");
    try (InputStream library = NativeLibrary.class.getResourceAsStream("native/" + platform)) {
      if (library == null) {
        throw new UnsatisfiedLinkError("this jar of Bloomline was not built for " + platform);
      }
      Path file = Files.createTempFile("bloomline", ".so");
      try {
        try (OutputStream out = Files.newOutputStream(file)) {
          library.transferTo(out);
        }
        System.load(file.toAbsolutePath().toString());
      } finally {
        Files.delete(file);
      }
    } catch (IOException cause) {
      throw new UncheckedIOException("cannot unpack Bloomline's library to java.io.tmpdir", cause);
    }
  }
}
