package bloomline;

import static org.junit.Assert.assertArrayEquals;
import static org.junit.Assert.assertEquals;
import static org.junit.Assert.assertFalse;
import static org.junit.Assert.assertThrows;
import static org.junit.Assert.assertTrue;

import java.io.ByteArrayInputStream;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.math.BigInteger;
import java.nio.file.NoSuchFileException;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.List;
import java.util.stream.IntStream;
import org.junit.Test;

public class FilterTest {
  @Test
  public void concurrentPutsLoseNothingWhileItGrows() {
    Filter filter = Filter.create(100, 0.01);
    IntStream.range(0, 20_000)
        .parallel()
        .forEach(
            number -> {
              filter.put(number);
              assertTrue(filter.mightContain(Integer.toString(number)));
            });
    boolean[] found = filter.mightContainEach(IntStream.range(0, 40_001).boxed().toList());
    assertEquals(40_001, found.length);
    assertTrue(IntStream.range(0, 20_000).allMatch(at -> found[at]));
    assertTrue(IntStream.range(20_000, 40_000).filter(at -> found[at]).count() < 260);
    assertTrue(filter.approximateElementCount() > 19_700 && filter.expectedFpp() <= 0.01);
  }

  @Test
  public void everySpellingOfAnItemIsTheSameItem() {
    Filter filter = Filter.create(1e-6);
    assertTrue(filter.put("42"));
    byte[] bytes = {'4', '2'};
    for (Object same : List.of(42, 42L, BigInteger.valueOf(42), new StringBuilder("42"), bytes)) {
      assertFalse(filter.put(same));
    }
    assertArrayEquals(new boolean[] {true, false}, filter.putAll(List.of("", new byte[0])));
    assertFalse(filter.mightContain("42\0"));
  }

  @Test
  public void otherTypesAndBrokenStringsAreRefusedAndNothingIsAdded() {
    Filter filter = Filter.create(0.01);
    for (Object bad : Arrays.asList(null, 1.0, 'c', true, "\ud83d", "\ude00\ud83d", "\ud83dx")) {
      assertThrows(IllegalArgumentException.class, () -> filter.put(bad));
      assertThrows(IllegalArgumentException.class, () -> filter.mightContain(bad));
      assertThrows(IllegalArgumentException.class, () -> filter.putAll(Arrays.asList("a", bad)));
    }
    assertEquals(0, filter.approximateElementCount());
  }

  @Test
  public void badSettingsAreRefused() {
    assertThrows(IllegalArgumentException.class, () -> Filter.create(1.5));
    assertThrows(IllegalArgumentException.class, () -> Filter.create(-1, 0.01));
    assertThrows(IllegalArgumentException.class, () -> Filter.create(new Settings().shards(2)));
  }

  @Test
  public void streamsAndCopiesAreIndependentFilters() throws IOException {
    Filter filter = Filter.create(1e-6);
    filter.put("a");
    ByteArrayOutputStream out = new ByteArrayOutputStream();
    filter.writeTo(out);
    Filter copy = filter.copy();
    filter.put("b");
    byte[] bytes = out.toByteArray();
    for (Filter other : List.of(copy, Filter.readFrom(new ByteArrayInputStream(bytes)))) {
      assertArrayEquals(new boolean[] {true, false}, other.mightContainEach(List.of("a", "b")));
    }
    assertThrows(IOException.class, () -> Filter.readFrom(new ByteArrayInputStream(bytes, 0, 20)));
    assertThrows(NoSuchFileException.class, () -> Filter.open(Path.of("missing")));
  }
}
