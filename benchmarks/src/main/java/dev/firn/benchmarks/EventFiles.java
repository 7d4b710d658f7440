package dev.firn.benchmarks;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.firn.examples.CheckoutCommand;
import java.io.BufferedOutputStream;
import java.io.FileOutputStream;
import java.io.IOException;
import java.io.OutputStreamWriter;
import java.io.Writer;
import java.math.BigDecimal;
import java.nio.file.Path;
import java.time.Instant;
import java.time.OffsetDateTime;
import java.time.ZoneOffset;
import java.util.Arrays;
import java.util.Base64;
import java.util.List;
import java.util.SplittableRandom;
import java.util.UUID;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/**
 * Files of Debezium's events about the standard workload's orders: half of them read a row each,
 * and of the rest 70% update a random row, 20% insert and 10% delete.
 */
final class EventFiles {
  static final String TABLE = "orders";

  private static final int EVENTS_PER_FILE = 100_000;
  private static final int DELETED = -1;
  private static final List<String> STATUSES =
      List.of("new", "paid", "shipped", "delivered", "returned");
  private static final List<String> COLUMNS =
      List.of(
          "id",
          "customer_id",
          "status",
          "amount",
          "qty",
          "note",
          "ref",
          "created_at",
          "updated_at",
          "flag");

  private final boolean withSchema;
  private final String envelope;

  /** How often each row has been updated. */
  private final int[] versions;

  private int rows;

  private EventFiles(int events, boolean withSchema) throws IOException {
    this.withSchema = withSchema;
    this.envelope =
        CheckoutCommand.resource(EventFiles.class, "orders-schema.json").replaceAll("\\s", "");
    this.versions = new int[events];
  }

  /** Returns the digest of the table that the events leave. */
  static Digest write(Path folder, int events, boolean withSchema) throws IOException {
    EventFiles files = new EventFiles(events, withSchema);
    SplittableRandom random = new SplittableRandom(1);
    for (int first = 0; first < events; first += EVENTS_PER_FILE) {
      try (FileOutputStream file =
              new FileOutputStream(folder.resolve("orders-" + first + ".jsonl").toFile());
          Writer out = new OutputStreamWriter(new BufferedOutputStream(file, 1 << 20), UTF_8)) {
        for (int event = first; event < Math.min(events, first + EVENTS_PER_FILE); event++) {
          out.write(files.event(event, event < events / 2 ? -1 : random.nextInt(10), random));
        }
        // Or it would still be going to disk while a run is timed.
        out.flush();
        file.getFD().sync();
      }
    }
    Digest.Builder digest = new Digest.Builder(TABLE);
    IntStream.range(0, files.rows)
        .filter(id -> files.versions[id] != DELETED)
        .forEach(id -> digest.add(files.row(id)));
    return digest.build();
  }

  private String event(int number, int tenth, SplittableRandom random) {
    String op = tenth < 0 ? "r" : tenth < 7 ? "u" : tenth < 9 ? "c" : "d";
    int id = op.equals("r") || op.equals("c") ? rows++ : random.nextInt(rows);
    while (versions[id] == DELETED) {
      id = random.nextInt(rows);
    }
    StringBuilder line =
        new StringBuilder(withSchema ? "{\"schema\":" + envelope + ",\"payload\":" : "");
    if (op.equals("d")) {
      versions[id] = DELETED;
      line.append("{\"before\":")
          .append(
              json(COLUMNS.stream().<@Nullable Object>map(unused -> null).toList())
                  .replaceFirst("null", Integer.toString(id)))
          .append(",\"after\":null");
    } else {
      versions[id] += op.equals("u") ? 1 : 0;
      line.append("{\"before\":null,\"after\":").append(json(row(id)));
    }
    long millis = 1_750_000_000_000L + number;
    long lsn = 30_000_000L + 200L * number;
    String times =
        "\"ts_ms\":" + millis + ",\"ts_us\":" + millis + "123,\"ts_ns\":" + millis + "123000";
    return line.append(
            ",\"source\":{\"version\":\"3.7.1.Final\",\"connector\":\"postgresql\",\"name\":\"shop\",")
        .append(times)
        .append(",\"snapshot\":\"")
        .append(op.equals("r"))
        .append("\",\"db\":\"shop\",\"sequence\":\"[\\\"")
        .append(lsn - 200)
        .append("\\\",\\\"")
        .append(lsn)
        .append("\\\"]\",\"schema\":\"public\",\"table\":\"orders\",\"txId\":")
        .append(1000 + number / 10)
        .append(",\"lsn\":")
        .append(lsn)
        .append(",\"xmin\":null},\"transaction\":null,\"op\":\"")
        .append(op)
        .append("\",")
        .append(times)
        .append(withSchema ? "}}\n" : "}\n")
        .toString();
  }

  /** As the lake is to have it. Without a schema, what is text in the events stays text. */
  private List<@Nullable Object> row(int id) {
    SplittableRandom fixed = new SplittableRandom(id);
    SplittableRandom changing = new SplittableRandom(((versions[id] + 1L) << 32) + id);
    BigDecimal amount = BigDecimal.valueOf(changing.nextInt(500_000), 2);
    Instant created =
        Instant.ofEpochSecond(1_735_689_600L + 10L * id, 1000L * fixed.nextInt(1_000_000));
    Instant updated = created.plusSeconds(changing.nextInt(1_000_000));
    return Arrays.asList(
        (long) id,
        fixed.nextInt(200_000),
        STATUSES.get(changing.nextInt(STATUSES.size())),
        withSchema ? amount : amount.toPlainString(),
        1 + changing.nextInt(20),
        "note " + Long.toHexString(fixed.nextLong()) + Long.toHexString(fixed.nextLong()),
        new UUID(fixed.nextLong(), fixed.nextLong()),
        time(created),
        time(updated),
        changing.nextBoolean());
  }

  private Object time(Instant time) {
    return withSchema ? time.atOffset(ZoneOffset.UTC) : time.toString();
  }

  private static String json(List<@Nullable Object> row) {
    StringBuilder json = new StringBuilder();
    for (int column = 0; column < row.size(); column++) {
      Object value = row.get(column);
      value =
          value instanceof BigDecimal number
              ? Base64.getEncoder().encodeToString(number.unscaledValue().toByteArray())
              : value instanceof OffsetDateTime time ? time.toInstant() : value;
      String quote =
          value == null || value instanceof Number || value instanceof Boolean ? "" : "\"";
      json.append(column == 0 ? "{\"" : ",\"")
          .append(COLUMNS.get(column))
          .append("\":")
          .append(quote)
          .append(value)
          .append(quote);
    }
    return json.append('}').toString();
  }
}
