package dev.firn.query;

import static dev.firn.query.DebeziumEvents.delete;
import static dev.firn.query.DebeziumEvents.insert;
import static dev.firn.query.DebeziumEvents.update;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.firn.engine.runtime.IngestEngine;
import java.util.List;
import java.util.Map;
import java.util.concurrent.atomic.AtomicInteger;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;

/** Tables from files of events, as Trino reads them. */
class EventFilesTest {
  private static final AtomicInteger COUNT = new AtomicInteger();

  @AutoClose
  private final PipelineFixture fixture = new PipelineFixture("files" + COUNT.incrementAndGet());

  @BeforeEach
  void readFiles() {
    source("format: debezium-json");
    rules("{match: public.*, key: [id]}");
  }

  @Test
  void learnsTablesColumnsAndWiderTypes() {
    source("format: debezium-json, on-type-conflict: rescue");
    add("1", insert("a", "{'id':1,'price':10,'later':null}"));
    fixture.sync();
    add(
        "1",
        insert("b", "{'id':1}"),
        insert("a", "{'id':2,'price':2.5,'later':true,'more':'x'}"),
        DebeziumEvents.of("b", "t", "null", "null"),
        insert("b", "{'id':2}"),
        update("a", "{'id':'k','price':'free'}"));
    fixture.sync();
    assertThat(query("SELECT id, price, later, more, json_format(CAST(_rescued AS json)) FROM a"))
        .containsExactly(
            "0|null|null|null|{\"id\":\"k\",\"price\":\"free\"}",
            "1|10.0|null|null|null",
            "2|2.5|true|x|null");
    assertThat(query("SELECT id FROM b")).containsExactly("2");
  }

  @Test
  void aTablePassesABadEventOnlyOnceItsLetterIsCommitted() {
    source("format: debezium-json, on-bad-event: dead-letter");
    rules("{match: public.b, key: id}");
    add(
        "1",
        insert("a", "{'id':1}"),
        insert("a", "{'n':1}"),
        insert("a", "{'id':2}"),
        insert("a", "{'id':3}"),
        insert("b", "{'id':1}"));
    fixture.sync();
    fixture.settings("commit: {max-rows: 1}\ntables: [{match: public.*, key: id}]");
    // The new table is behind the letters, and the run ends before it has caught up.
    AtomicInteger commits = new AtomicInteger();
    FaultyLake lake =
        new FaultyLake(fixture)
            .onCommit(
                (table, commit) -> {
                  if (table.equals("a") && commits.incrementAndGet() > 3) {
                    throw new SimulatedCrash();
                  }
                  commit.run();
                });
    assertThatThrownBy(lake.engine()::sync).isInstanceOf(SimulatedCrash.class);
    assertThat(query("SELECT id FROM a")).containsExactly("1", "2");
    fixture.sync();
    assertThat(query("SELECT place FROM firn_meta.dead_letters_" + fixture.name()))
        .containsExactly("1, line 2");
  }

  @Test
  void declaredColumnsSoftDeletesAndMetadata() {
    rules(
        """
        {match: public.a, key: id, deletes: soft, metadata-columns: true, partition-by: ["day(at)"], columns: {card: {exclude: true}, \
        at: {type: timestamp, from: millis}, fare: {type: "decimal(8,2)", from: base64}, day: {type: date}, ok: {type: boolean}, unseen: {type: uuid}}}\
        """);
    add(
        "1",
        DebeziumEvents.of(
            "a",
            "r",
            "null",
            DebeziumEvents.json(
                "{'id':1,'card':'4111','at':1500,'fare':'/zk=','day':19723,'ok':1}")),
        insert("a", "{'id':2,'day':'2024-02-30'}"),
        delete("a", "{'id':2}"));
    fixture.sync();
    assertThat(
            query(
                "SELECT id, CAST(\"at\" AS varchar), fare, day, ok, unseen, _firn_deleted,"
                    + " _change_operation_type, element_at(_rescued, 'day') FROM a"))
        .containsExactly(
            "1|1970-01-01 00:00:01.500000|-1.99|2024-01-01|true|null|false|r|null",
            "2|null|null|null|null|null|true|d|2024-02-30");
    assertThat(fixture.lake().fieldIds("a")).doesNotContainKey("card");
  }

  @Test
  void theExampleRuns() {

    new IngestEngine(Examples.load("files", fixture, Map.of())).sync();
    assertThat(query("SELECT id, status, total, note FROM orders"))
        .containsExactly("1|paid|12.50|ring twice", "3|new|0.99|null");
  }

  private void source(String keys) {
    fixture.sourceKeys("{type: files, path: in, " + keys + "}");
  }

  private void rules(String rules) {
    fixture.settings("tables: [" + rules + "]");
  }

  private void add(String file, String... lines) {
    DebeziumEvents.append(fixture.folder().resolve("in").resolve(file), lines);
  }

  private List<String> query(String select) {
    return fixture.lake().query(select + " ORDER BY 1");
  }
}
