package dev.firn.source.testing;

import static java.nio.charset.StandardCharsets.ISO_8859_1;

import java.util.HexFormat;
import java.util.List;
import java.util.Random;
import java.util.function.Consumer;

/** A fuzzer without coverage or a clock, so that a build always tries the same inputs. */
public final class ByteMutations {
  private static final String TELLING = "0123456789-+.:, \"\\{}\0\1\177\200\377";

  private ByteMutations() {}

  /** Checks the seeds, and then so many small changes to them. */
  public static void check(List<byte[]> seeds, int count, Consumer<byte[]> property) {
    Random random = new Random(0);
    for (int i = 0; i < seeds.size() + count; i++) {
      byte[] seed = seeds.get(i % seeds.size());
      byte[] input = i < seeds.size() ? seed : mutate(seed, random);
      try {
        property.accept(input);
      } catch (RuntimeException | AssertionError e) {
        throw new AssertionError("For the input " + HexFormat.of().formatHex(input), e);
      }
    }
  }

  private static byte[] mutate(byte[] seed, Random random) {
    StringBuilder bytes = new StringBuilder(new String(seed, ISO_8859_1));
    for (int left = 1 + random.nextInt(3); left > 0 && !bytes.isEmpty(); left--) {
      int at = random.nextInt(bytes.length());
      char other =
          random.nextInt(4) == 0
              ? (char) random.nextInt(256)
              : TELLING.charAt(random.nextInt(TELLING.length()));
      switch (random.nextInt(8)) {
        case 0 -> bytes.setLength(at);
        case 1 -> bytes.deleteCharAt(at);
        case 2, 3 -> bytes.insert(at + 1, other);
        default -> bytes.setCharAt(at, other);
      }
    }
    return bytes.toString().getBytes(ISO_8859_1);
  }
}
