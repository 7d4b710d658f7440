package dev.firn.benchmarks.workload;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.stream.Collectors.joining;

import java.time.Instant;
import java.time.ZoneOffset;
import java.time.format.DateTimeFormatter;
import java.util.Locale;
import java.util.LongSummaryStatistics;
import java.util.stream.Stream;
import java.util.zip.CRC32;

/** A checksum of orders that both Trino and Java can work out: a sum of the CRCs of their text. */
public final class TrinoChecksum {
  /** One row's CRC. A null would leave a value out of the text. */
  public static final String ROW_SQL =
      Order.COLUMNS.stream()
          .map(name -> "CAST(" + name + " AS varchar)")
          .collect(joining(", ", "crc32(to_utf8(concat_ws('|', ", ")))"));

  /** The aggregate. */
  public static final String SQL =
      "format('%d rows with the checksum %d', count(*), sum(" + ROW_SQL + "))";

  private static final DateTimeFormatter TIME =
      DateTimeFormatter.ofPattern("uuuu-MM-dd HH:mm:ss.SSSSSS 'UTC'", Locale.ROOT)
          .withZone(ZoneOffset.UTC);

  private TrinoChecksum() {}

  /** What {@link #SQL} gives for a table of just these rows. */
  public static String of(Stream<Order> orders) {
    LongSummaryStatistics all = orders.mapToLong(TrinoChecksum::crc).summaryStatistics();
    return all.getCount() + " rows with the checksum " + all.getSum();
  }

  private static long crc(Order order) {
    CRC32 crc = new CRC32();
    crc.update(
        order.values().stream()
            .map(value -> value instanceof Instant time ? TIME.format(time) : value.toString())
            .collect(joining("|"))
            .getBytes(UTF_8));
    return crc.getValue();
  }
}
