package dev.firn.benchmarks.contenders;

import io.debezium.engine.DebeziumEngine;
import io.debezium.engine.RecordChangeEvent;
import java.io.IOException;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.Properties;
import java.util.TreeMap;
import org.apache.kafka.connect.data.Struct;
import org.apache.kafka.connect.source.SourceRecord;

/**
 * A {@link TunedEngine} on MySQL. Counts events by operation until it has so many, prints the
 * counts and exits.
 */
public final class MySqlCounter {
  private static final String SETTINGS =
      """
      connector.class=io.debezium.connector.mysql.MySqlConnector
      offset.storage=org.apache.kafka.connect.storage.FileOffsetBackingStore
      schema.history.internal=io.debezium.storage.file.history.FileSchemaHistory
      database.hostname=127.0.0.1
      database.user=root
      database.password=
      database.server.id=99
      database.ssl.mode=disabled
      database.include.list=public
      include.schema.changes=false
      snapshot.mode=no_data
      """;

  private final Map<String, Long> counts = new TreeMap<>();
  private final long wanted;
  private long seen;

  private MySqlCounter(long wanted) {
    this.wanted = wanted;
  }

  /**
   * Takes the server's port, a folder for its state and the number of events. With none, it only
   * stores the log's position and the schema.
   */
  public static void main(String[] arguments) throws IOException {
    long wanted = Long.parseLong(arguments[2]);
    Properties settings = TunedEngine.settings(SETTINGS);
    settings.setProperty("database.port", arguments[0]);
    settings.setProperty(
        "offset.storage.file.filename", Path.of(arguments[1], "offsets").toString());
    settings.setProperty(
        "schema.history.internal.file.filename", Path.of(arguments[1], "history").toString());
    if (wanted == 0) {
      settings.putAll(Map.of("heartbeat.interval.ms", "100", "offset.flush.interval.ms", "0"));
    }
    TunedEngine.run(settings, new MySqlCounter(wanted)::count);
  }

  private void count(
      List<RecordChangeEvent<SourceRecord>> events,
      DebeziumEngine.RecordCommitter<RecordChangeEvent<SourceRecord>> committer)
      throws InterruptedException {
    boolean streams = false;
    for (RecordChangeEvent<SourceRecord> event : events) {
      if (wanted == 0) {
        committer.markProcessed(event);
        streams = !event.record().sourceOffset().containsKey("snapshot");
      } else {
        counts.merge(((Struct) event.record().value()).getString("op"), 1L, Long::sum);
        seen++;
      }
    }
    committer.markBatchFinished();
    if (wanted == 0 ? streams : seen >= wanted) {
      System.out.println(counts);
      // An orderly stop takes time that is not spent reading.
      Runtime.getRuntime().halt(0);
    }
  }
}
