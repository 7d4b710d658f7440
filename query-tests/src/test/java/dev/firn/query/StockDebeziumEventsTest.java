package dev.firn.query;

import static org.assertj.core.api.Assertions.assertThat;

import io.debezium.engine.DebeziumEngine;
import java.nio.file.Path;
import java.util.Map;
import java.util.Properties;
import java.util.concurrent.atomic.AtomicInteger;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;

/**
 * Events that Debezium itself writes, with its default settings, give the table that Firn's own
 * source does.
 */
class StockDebeziumEventsTest {
  private static final String COLUMNS =
      "id, i2, i8, ok, f4, f8, m, wide, free, d, t, ts, tz, u, to_hex(bin), s, j, bits, ints,"
          + " texts, big, CAST(_rescued AS json)";

  @AutoClose private final PostgresPipeline direct = new PostgresPipeline();
  @AutoClose private final PipelineFixture events = new PipelineFixture(direct.name() + "_events");

  @Test
  void valuesToastedValuesAndKeyChangesArriveAlike() throws Exception {
    direct.sql(
        """
        CREATE TABLE t (id int PRIMARY KEY, i2 smallint, i8 bigint, ok boolean, f4 real, f8 float8, m numeric(12,3), wide numeric(50,2), free numeric,
          d date, t time, ts timestamp, tz timestamptz, u uuid, bin bytea, s text, j jsonb, bits bit(10), ints int[], texts text[], big bigint[]);
        ALTER TABLE t ALTER bin SET STORAGE EXTERNAL, ALTER s SET STORAGE EXTERNAL, ALTER j SET STORAGE EXTERNAL, ALTER ints SET STORAGE EXTERNAL,
          ALTER texts SET STORAGE EXTERNAL, ALTER big SET STORAGE EXTERNAL;
        INSERT INTO t VALUES (1, -32768, 9223372036854775807, true, 0.1, 'NaN', -1.5, 1e45, 0.1234567890123, '1969-12-31', '23:59:59.999999',
          '1900-01-01 00:00:00.000001', '2025-06-01 12:00:00.5+02', gen_random_uuid(), '\\x00ff', 'Zürich 🙂', '{"a": 1}', B'1000000011', '{1,NULL}', '{"a,b"}', '{}');
        """);
    Path file = events.folder().resolve("events.jsonl");
    AtomicInteger count = new AtomicInteger();
    Properties settings = new Properties();
    settings.putAll(
        Map.of(
            "name",
            "stock",
            "topic.prefix",
            "stock",
            "connector.class",
            "io.debezium.connector.postgresql.PostgresConnector",
            "offset.storage",
            "org.apache.kafka.connect.storage.MemoryOffsetBackingStore",
            "plugin.name",
            "pgoutput",
            "slot.name",
            events.name(),
            "provide.transaction.metadata",
            "true",
            "heartbeat.interval.ms",
            "1000"));
    settings.putAll(
        Map.of(
            "database.hostname",
            "127.0.0.1",
            "database.port",
            "" + direct.source().server().port(),
            "database.user",
            "postgres",
            "database.dbname",
            direct.name()));
    try (DebeziumEngine<io.debezium.engine.ChangeEvent<String, String>> debezium =
        DebeziumEngine.create(io.debezium.engine.format.Json.class)
            .using(settings)
            .notifying(
                (records, committer) ->
                    records.forEach(
                        record -> {
                          DebeziumEvents.append(file, String.valueOf(record.value()));
                          count.addAndGet(
                              String.valueOf(record.value()).matches(".*\"op\":\"[rcud]\".*")
                                  ? 1
                                  : 0);
                        }))
            .build()) {
      new Thread(debezium, "debezium").start();
      Await.until("the snapshot is read", () -> count.get() == 1);
      direct.sql(
          """
          INSERT INTO t (id, d, ts, tz) VALUES (2, 'infinity', '-infinity', 'infinity'), (3, '-infinity', 'infinity', '-infinity'), (4, NULL, NULL, NULL);
          INSERT INTO t (id, bin, s, j, ints, texts, big) SELECT 5, x::bytea, x, to_jsonb(x), a, ARRAY[x], a FROM repeat('x', 4000) x, array_fill(7, '{1000}') a;
          UPDATE t SET i2 = 1 WHERE id = 5;
          UPDATE t SET id = 6 WHERE id = 5;
          DELETE FROM t WHERE id = 4;
          """);
      Await.until("the changes are read", () -> count.get() == 9);
    }
    direct.sync();
    events
        .sourceKeys("{type: files, path: events.jsonl, format: debezium-json}")
        .settings("tables: [{match: public.t, key: id}]")
        .sync();
    String query = "SELECT " + COLUMNS + " FROM t ORDER BY id";
    assertThat(events.lake().query(query)).hasSize(4).isEqualTo(direct.lake().query(query));
    assertThat(events.lake().query("DESCRIBE t")).isEqualTo(direct.lake().query("DESCRIBE t"));
  }
}
