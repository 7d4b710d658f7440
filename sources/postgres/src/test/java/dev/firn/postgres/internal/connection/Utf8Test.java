package dev.firn.postgres.internal.connection;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.junit.jupiter.api.Assertions.assertEquals;

import java.util.Arrays;
import java.util.HexFormat;
import java.util.Random;
import org.junit.jupiter.api.Test;

class Utf8Test {
  private static final byte[] EDGES =
      HexFormat.of().parseHex("007f808f909fa0bfc0c1c2dfe0e1ecedeeeff0f1f4f5ff");

  @Test
  void agreesWithTheJdkAtEveryEdge() {
    Random random = new Random(1);
    for (int i = 0; i < 300_000; i++) {
      int start = random.nextInt(12);
      int end = start + 1 + random.nextInt(4);
      byte[] text = new byte[end + random.nextInt(2) * random.nextInt(10)];
      for (int at = start; at < end; at++) {
        text[at] = EDGES[random.nextInt(EDGES.length)];
      }
      byte[] padded = new byte[text.length + 3];
      Arrays.fill(padded, (byte) 0x80);
      System.arraycopy(text, 0, padded, 1, text.length);

      assertEquals(
          Arrays.equals(text, new String(text, UTF_8).getBytes(UTF_8)),
          Utf8.isValid(padded, 1, 1 + text.length),
          () -> HexFormat.of().formatHex(text));
    }
  }
}
