package dev.firn.benchmarks.contenders;

import io.debezium.embedded.Connect;
import io.debezium.engine.DebeziumEngine;
import io.debezium.engine.RecordChangeEvent;
import io.debezium.engine.format.ChangeEventFormat;
import java.io.IOException;
import java.io.StringReader;
import java.util.Properties;
import org.apache.kafka.connect.source.SourceRecord;

/** Debezium's embedded engine, unmodified, with what makes it fastest on any connector. */
final class TunedEngine {
  private static final String TUNING =
      """
      name=counter
      topic.prefix=counter
      errors.max.retries=0
      max.batch.size=8192
      max.queue.size=32768
      poll.interval.ms=10
      tombstones.on.delete=false
      extended.headers.enabled=false
      statistics.metrics.enabled=false
      """;

  private TunedEngine() {}

  /** Takes further lines of a properties file. */
  static Properties settings(String lines) throws IOException {
    Properties settings = new Properties();
    settings.load(new StringReader(TUNING + lines));
    return settings;
  }

  /** The consumer halts the JVM once it has all. If the engine ends before that, it has failed. */
  static void run(
      Properties settings,
      DebeziumEngine.ChangeConsumer<RecordChangeEvent<SourceRecord>> consumer) {
    DebeziumEngine.create(ChangeEventFormat.of(Connect.class))
        .using(settings)
        .using((succeeded, message, error) -> System.err.println(message))
        .notifying(consumer)
        .build()
        .run();
    System.exit(1);
  }
}
