import bloomline.Client;
import bloomline.Filter;
import bloomline.Membership;
import bloomline.SharedFilter;
import java.io.IOException;
import java.math.BigInteger;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HexFormat;
import java.util.List;
import java.util.stream.IntStream;

class Peer {
  public static void main(String[] words) throws IOException {
    List<Object> items = Files.readAllLines(Path.of(words[2])).stream().map(Peer::parse).toList();
    Client client = Client.connect(words[1]);
    for (String name : List.of(words).subList(3, words.length)) {
      SharedFilter shared = client.filter(name);
      if (words[0].equals("write")) {
        items.forEach(shared::put);
        Filter alone = Filter.create(1e-6);
        alone.putAll(items);
        alone.save(Path.of(name));
        continue;
      }
      for (Membership each : List.of(shared, shared.mirror(), Filter.open(Path.of(name)))) {
        boolean[] found = each.mightContainEach(items);
        System.out.println(items.stream().filter(each).count());
        System.out.println(IntStream.range(0, found.length).filter(at -> found[at]).count());
      }
    }
  }

  static Object parse(String line) {
    String[] parts = line.split(" ");
    if (parts[0].equals("integer")) {
      BigInteger number = new BigInteger(parts[1]);
      return number.bitLength() < 64 ? (Object) number.longValue() : number;
    }
    byte[] bytes = HexFormat.of().parseHex(parts[1]);
    return parts[0].equals("text") ? new String(bytes, StandardCharsets.UTF_8) : bytes;
  }
}
