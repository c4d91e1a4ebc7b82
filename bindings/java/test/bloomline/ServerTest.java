package bloomline;

import static org.junit.Assert.assertArrayEquals;
import static org.junit.Assert.assertEquals;
import static org.junit.Assert.assertFalse;
import static org.junit.Assert.assertThrows;
import static org.junit.Assert.assertTrue;

import java.io.IOException;
import java.time.Duration;
import java.util.List;
import java.util.stream.IntStream;
import org.junit.AfterClass;
import org.junit.BeforeClass;
import org.junit.Test;

public class ServerTest {
  private static Server server;
  private static Client client;

  @BeforeClass
  public static void start() throws IOException {
    server = new Server();
    client = Client.connect(server.url);
  }

  @AfterClass
  public static void stop() {
    server.close();
  }

  @Test
  public void theBlacklist() {
    try (Replacement fresh = client.replace("phones", new Settings().error(1e-6))) {
      fresh.putAll(IntStream.range(0, 10_000).boxed().toList());
      assertEquals(10_000, fresh.commit().newItems());
    }
    SharedFilter phones = client.filter("phones");
    try (Mirror local = phones.mirror()) {
      assertTrue(local.mightContain(9_999) && !local.mightContain("x"));
      assertEquals("1", server.cli("BF.ADD", "phones", "x"));
      local.sync();
      assertTrue(local.mightContain("x"));
      try (Replacement fresh = phones.replace(new Settings().frozen(true).minItems(1))) {
        fresh.put("a");
        local.put("meanwhile");
        fresh.commit();
      }
      boolean[] expected = {false, true, true};
      assertArrayEquals(expected, local.mightContainEach(List.of(7, "a", "meanwhile")));
      assertTrue((Long) local.stats().get("local_lookups") > 0);
    }
  }

  @Test
  public void anUncommittedOrShortReplacementLeavesTheOldList() {
    SharedFilter set = client.create("set", new Settings().error(1e-6).shards(3));
    set.putAll(List.of("a", "b", "c"));
    try (Replacement fresh = set.replace()) {
      fresh.putAll(List.of("x", "y", "z"));
    }
    try (Replacement fresh = set.replace()) {
      fresh.put("x");
      assertThrows(BloomlineException.TooFew.class, fresh::commit);
    }
    assertArrayEquals(new boolean[] {true, false}, set.mightContainEach(List.of("a", "x")));
  }

  @Test
  public void missingKeysAreNeverAbsent() {
    SharedFilter gone = client.create("gone", 0.01);
    server.cli("DEL", "gone");
    assertThrows(BloomlineException.NotFound.class, () -> gone.mightContain("a"));
    BloomlineException error = assertThrows(BloomlineException.class, () -> gone.put("a"));
    assertEquals("NotFound NotApplied", error.kind() + " " + error.outcome());
    assertTrue(client.filter("gone", new Settings().guard(true)).mightContain("a"));
  }

  @Test
  public void cuckooFiltersDeleteAndWindowFiltersPick() {
    Settings cuckoo = new Settings().family(Settings.Family.CUCKOO);
    try (SharedFilter sessions = client.create("ids", cuckoo)) {
      sessions.put("a");
      assertTrue(sessions.delete("a"));
      assertFalse(sessions.mightContain("a"));
    }
    SharedFilter shown = client.create("shown", new Settings().window(Duration.ofDays(7)));
    assertEquals(List.of(1, 2), shown.pickNew(List.of(1, 2, 3), 2));
    assertEquals(List.of(3), shown.pickNew(List.of(1, 2, 3), 2));
  }

  @Test
  public void mirrorsWithoutTheirServerAreStaleUnlessThatIsAllowed() throws IOException {
    try (Server own = new Server();
        Client hasty = Client.connect(own.url, new ClientOptions().retryFor(Duration.ZERO))) {
      SharedFilter phones = hasty.create("phones", 0.01);
      Mirror strict = phones.mirror();
      Mirror lenient = phones.mirror(Duration.ofMinutes(10));
      own.stop();
      Server.waitUntil(() -> strict.stats().get("current").equals(false));
      assertThrows(BloomlineException.Stale.class, () -> strict.mightContain("a"));
      assertFalse(lenient.mightContain("a"));
    }
  }
}
