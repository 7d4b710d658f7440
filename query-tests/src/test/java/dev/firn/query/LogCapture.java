package dev.firn.query;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.ByteArrayOutputStream;
import java.io.OutputStream;
import java.io.PrintStream;

/** What this JVM writes to standard error from now on, which is where Firn logs. */
final class LogCapture {
  private static final ByteArrayOutputStream ALL = new ByteArrayOutputStream();

  static {
    PrintStream original = System.err;
    OutputStream both =
        new OutputStream() {
          @Override
          public void write(int value) {
            write(new byte[] {(byte) value}, 0, 1);
          }

          @Override
          public void write(byte[] bytes, int offset, int length) {
            ALL.write(bytes, offset, length);
            original.write(bytes, offset, length);
          }
        };
    System.setErr(new PrintStream(both, true, UTF_8));
  }

  private final int start = ALL.size();

  String text() {
    byte[] bytes = ALL.toByteArray();
    return new String(bytes, start, bytes.length - start, UTF_8);
  }
}
