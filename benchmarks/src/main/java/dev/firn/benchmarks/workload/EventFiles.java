package dev.firn.benchmarks.workload;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.firn.examples.support.CheckoutCommand;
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
import java.util.Base64;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** Files of Debezium's events about an {@link OrderHistory}, of which half copy a row each. */
public final class EventFiles {
  private static final int EVENTS_PER_FILE = 100_000;

  private final boolean withSchema;
  private final String envelope;

  private EventFiles(boolean withSchema) throws IOException {
    this.withSchema = withSchema;
    this.envelope =
        CheckoutCommand.resource(EventFiles.class, "orders-schema.json").replaceAll("\\s", "");
  }

  /** Returns the digest of the table that the events leave. */
  public static RowChecksum write(Path folder, int events, boolean withSchema) throws IOException {
    EventFiles files = new EventFiles(withSchema);
    OrderHistory history = new OrderHistory(0, 1, events / 2, events);
    for (int first = 0; first < events; first += EVENTS_PER_FILE) {
      try (FileOutputStream file =
              new FileOutputStream(folder.resolve("orders-" + first + ".jsonl").toFile());
          Writer out = new OutputStreamWriter(new BufferedOutputStream(file, 1 << 20), UTF_8)) {
        for (int event = first; event < Math.min(events, first + EVENTS_PER_FILE); event++) {
          out.write(files.event(event, history.next()));
        }
        // Or it would still be going to disk while a run is timed.
        out.flush();
        file.getFD().sync();
      }
    }
    RowChecksum.Builder digest = new RowChecksum.Builder(PostgresWorkload.TABLE);
    history.rows().forEach(order -> digest.add(files.row(order)));
    return digest.build();
  }

  private String event(int number, OrderHistory.Event event) {
    String op =
        switch (event.operation()) {
          case COPY -> "r";
          case INSERT -> "c";
          case UPDATE -> "u";
          case DELETE -> "d";
        };
    StringBuilder line =
        new StringBuilder(withSchema ? "{\"schema\":" + envelope + ",\"payload\":" : "");
    if (op.equals("d")) {
      line.append("{\"before\":")
          .append(
              json(Order.COLUMNS.stream().<@Nullable Object>map(unused -> null).toList())
                  .replaceFirst("null", Long.toString(event.order().id())))
          .append(",\"after\":null");
    } else {
      line.append("{\"before\":null,\"after\":").append(json(row(event.order())));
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
  private List<@Nullable Object> row(Order order) {
    return order.values().stream().<@Nullable Object>map(this::inLake).toList();
  }

  private Object inLake(Object value) {
    if (withSchema) {
      return value instanceof Instant time ? time.atOffset(ZoneOffset.UTC) : value;
    }
    return value instanceof Instant || value instanceof BigDecimal ? value.toString() : value;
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
          .append(Order.COLUMNS.get(column))
          .append("\":")
          .append(quote)
          .append(value)
          .append(quote);
    }
    return json.append('}').toString();
  }
}
