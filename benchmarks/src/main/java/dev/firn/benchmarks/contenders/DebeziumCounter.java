package dev.firn.benchmarks.contenders;

import dev.firn.benchmarks.workload.PostgresWorkload;
import io.debezium.engine.DebeziumEngine;
import io.debezium.engine.RecordChangeEvent;
import java.io.IOException;
import java.util.List;
import java.util.Map;
import java.util.Properties;
import java.util.TreeMap;
import org.apache.kafka.connect.data.Struct;
import org.apache.kafka.connect.source.SourceRecord;

/**
 * A {@link TunedEngine} on PostgreSQL. Counts events by operation until the snapshot or the
 * workload ends, prints the counts and exits.
 */
final class DebeziumCounter {
  private static final String SETTINGS =
      """
      connector.class=io.debezium.connector.postgresql.PostgresConnector
      offset.storage=org.apache.kafka.connect.storage.MemoryOffsetBackingStore
      database.hostname=127.0.0.1
      database.user=postgres
      plugin.name=pgoutput
      publication.autocreate.mode=disabled
      """;

  private final Map<String, Long> counts = new TreeMap<>();

  private DebeziumCounter() {}

  /** Takes the server's port and the snapshot mode. */
  public static void main(String[] arguments) throws IOException {
    Properties settings = TunedEngine.settings(SETTINGS);
    settings.setProperty("database.port", arguments[0]);
    settings.setProperty("snapshot.mode", arguments[1]);
    settings.setProperty("database.dbname", PostgresWorkload.DATABASE);
    settings.setProperty("publication.name", PostgresWorkload.PUBLICATION);
    settings.setProperty("slot.name", StockDebezium.SLOT);
    TunedEngine.run(settings, new DebeziumCounter()::count);
  }

  private void count(
      List<RecordChangeEvent<SourceRecord>> events,
      DebeziumEngine.RecordCommitter<RecordChangeEvent<SourceRecord>> committer)
      throws InterruptedException {
    for (RecordChangeEvent<SourceRecord> event : events) {
      Struct value = (Struct) event.record().value();
      String operation = value.getString("op");
      if (!operation.equals("m")) {
        counts.merge(operation, 1L, Long::sum);
      }
      if (isLast(operation, value)) {
        System.out.println(counts);
        // An orderly stop takes time that is not spent reading.
        Runtime.getRuntime().halt(0);
      }
    }
    committer.markBatchFinished();
  }

  private static boolean isLast(String operation, Struct value) {
    return switch (operation) {
      case "r" -> value.getStruct("source").getString("snapshot").equals("last");
      case "m" -> value.getStruct("message").getString("prefix").equals(PostgresWorkload.END);
      default -> false;
    };
  }
}
