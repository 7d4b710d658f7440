package dev.firn.benchmarks.internal.micro;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.firn.postgres.types.PostgresType;
import java.math.BigDecimal;
import java.nio.ByteBuffer;
import java.time.LocalDateTime;
import java.time.format.DateTimeFormatter;
import java.time.temporal.ChronoUnit;
import java.util.Locale;
import java.util.Random;
import java.util.UUID;

/** A random value in both of the forms that PostgreSQL sends. */
record SampleValue(ByteBuffer text, ByteBuffer binary) {
  private static final int NUMERIC_12_2 = (12 << 16 | 2) + 4;
  private static final LocalDateTime EPOCH = LocalDateTime.of(2000, 1, 1, 0, 0);
  private static final DateTimeFormatter TIME =
      DateTimeFormatter.ofPattern("uuuu-MM-dd HH:mm:ss.SSSSSS'+00'", Locale.ROOT);

  static PostgresType type(PostgresType.Kind kind) {
    return new PostgresType(kind, kind == PostgresType.Kind.NUMERIC ? NUMERIC_12_2 : -1, (char) 0);
  }

  static SampleValue of(PostgresType.Kind kind, Random random) {
    ByteBuffer binary = ByteBuffer.allocate(80);
    Object text =
        switch (kind) {
          case INT8 -> binary.putLong(random.nextInt(20_000_000)).getLong(0);
          case FLOAT8 -> binary.putDouble(random.nextDouble() * 5000).getDouble(0);
          case NUMERIC -> {
            int cents = random.nextInt(100, 500_000);
            for (int part : new int[] {2, 0, 0, 2, cents / 100, cents % 100 * 100}) {
              binary.putShort((short) part);
            }
            yield BigDecimal.valueOf(cents, 2);
          }
          case TIMESTAMPTZ -> {
            long micros = binary.putLong(random.nextLong(1L << 50)).getLong(0);
            yield TIME.format(EPOCH.plus(micros, ChronoUnit.MICROS));
          }
          case UUID -> {
            binary.putLong(random.nextLong()).putLong(random.nextLong());
            yield new UUID(binary.getLong(0), binary.getLong(Long.BYTES));
          }
          case TEXT -> {
            String note = "order " + new UUID(random.nextLong(), random.nextLong()) + " to ship";
            binary.put(note.getBytes(UTF_8));
            yield note;
          }
          default -> throw new IllegalArgumentException("There is no sample of " + kind);
        };
    return new SampleValue(ByteBuffer.wrap(text.toString().getBytes(UTF_8)), binary.flip());
  }
}
