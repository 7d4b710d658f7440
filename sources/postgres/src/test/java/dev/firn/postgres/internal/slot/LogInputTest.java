package dev.firn.postgres.internal.slot;

import static org.assertj.core.api.Assertions.assertThat;

import java.io.ByteArrayInputStream;
import java.io.ByteArrayOutputStream;
import java.io.FilterInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.net.SocketTimeoutException;
import java.nio.ByteBuffer;
import java.util.Arrays;
import java.util.Random;
import org.junit.jupiter.api.Test;

class LogInputTest {
  private static final int LIMIT = 100;

  @Test
  void onlyLargeDataIsCutHoweverTheBytesArrive() throws IOException {
    Random random = new Random(1);
    ByteArrayOutputStream sent = new ByteArrayOutputStream();
    ByteArrayOutputStream expected = new ByteArrayOutputStream();
    for (int i = 0; i < 3000; i++) {
      byte type = (byte) (random.nextInt(4) == 0 ? 'N' : 'd');
      byte[] content = new byte[random.nextInt(2 * LIMIT)];
      random.nextBytes(content);
      sent.writeBytes(message(type, content));
      if (type == 'd' && content.length > LIMIT) {
        content =
            ByteBuffer.allocate(35)
                .put(content, 0, 30)
                .put(LogInput.STUB)
                .putInt(content.length)
                .array();
      }
      expected.writeBytes(message(type, content));
    }

    InputStream input = new LogInput(inPieces(sent.toByteArray(), random), LIMIT);
    ByteArrayOutputStream received = new ByteArrayOutputStream();
    byte[] buffer = new byte[300];
    for (int count = 0; count >= 0; ) {
      received.writeBytes(Arrays.copyOf(buffer, count));
      try {
        count = input.read(buffer, 0, 1 + random.nextInt(buffer.length));
      } catch (SocketTimeoutException e) {
        count = 0;
      }
    }

    assertThat(received.toByteArray()).isEqualTo(expected.toByteArray());
  }

  private static byte[] message(byte type, byte[] content) {
    return ByteBuffer.allocate(5 + content.length)
        .put(type)
        .putInt(4 + content.length)
        .put(content)
        .array();
  }

  /** As a socket has them: some bytes, and then perhaps a timeout before the next ones. */
  private static InputStream inPieces(byte[] bytes, Random random) {
    return new FilterInputStream(new ByteArrayInputStream(bytes)) {
      private int arrived;

      @Override
      public int available() {
        return arrived;
      }

      @Override
      public int read(byte[] target, int offset, int length) throws IOException {
        if (arrived == 0 && random.nextBoolean()) {
          throw new SocketTimeoutException();
        }
        arrived = arrived == 0 ? 1 + random.nextInt(60) : arrived;
        int count = in.read(target, offset, Math.min(length, arrived));
        arrived -= Math.max(0, count);
        return count;
      }
    };
  }
}
