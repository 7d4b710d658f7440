package dev.firn.query;

import static dev.firn.query.Events.delete;
import static dev.firn.query.Events.insert;
import static dev.firn.query.Events.update;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.firn.catalog.FirnException;
import dev.firn.catalog.table.CommittedPosition;
import dev.firn.engine.runtime.IngestEngine;
import java.io.ByteArrayInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.nio.file.Files;
import java.util.List;
import java.util.Map;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.BiFunction;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;

/** What the engine makes of events, whichever log they come from. */
class EventFilesTest {
  private static final AtomicInteger COUNT = new AtomicInteger();

  @AutoClose private final Rig rig = new Rig("files" + COUNT.incrementAndGet());

  @BeforeEach
  void readFiles() {
    source("format: debezium-json");
    rules("{match: public.*, key: [id]}");
  }

  @Test
  void learnsTablesColumnsAndWiderTypes() {
    source("format: debezium-json, on-type-conflict: rescue");
    add("1", insert("a", "{'id':1,'price':10,'later':null}"));
    rig.sync();
    add(
        "1",
        insert("b", "{'id':1}"),
        insert("a", "{'id':2,'price':2.5,'later':true,'more':'x'}"),
        Events.of("b", "t", "null", "null"),
        insert("b", "{'id':2}"),
        update("a", "{'id':'k','price':'free'}"));
    rig.sync();
    assertThat(query("SELECT id, price, later, more, json_format(CAST(_rescued AS json)) FROM a"))
        .containsExactly(
            "0|null|null|null|{\"id\":\"k\",\"price\":\"free\"}",
            "1|10.0|null|null|null",
            "2|2.5|true|x|null");
    assertThat(query("SELECT id FROM b")).containsExactly("2");
  }

  @Test
  void aTableThatWasSkippedStartsFromTheBeginning() {
    rules("{match: public.a, key: [id]}");
    add("1", insert("b", "{'id':1}"), insert("a", "{'id':1}"));
    rig.sync();
    assertThat(rig.lake().tables()).containsOnlyKeys("public.a");
    add("2", insert("b", "{'id':2}"));
    rules("{match: public.a, key: [id]}, {match: public.b, mode: append}");
    rig.sync();
    rig.sync();
    assertThat(query("SELECT id FROM b")).containsExactly("1", "2");
  }

  @Test
  void aReplayReplacesRowsOnlyWhileTheLogIsWhole() throws IOException {
    add("1", insert("a", "{'id':1,'mail':'x','n':1}"));
    add("2", insert("a", "{'id':2,'mail':'y','n':2}"));
    rig.sync();
    rules("{match: public.a, key: [id], columns: {mail: {mask: sha256}}}");
    assertThat(rig.syncParking("public.a")).contains("masked");
    rig.recopy("public.a");
    assertThat(
            query(
                "SELECT id FROM a WHERE mail = lower(to_hex(sha256(to_utf8(IF(id = 1, 'x',"
                    + " 'y')))))"))
        .containsExactly("1", "2");
    assertThat(rig.lake().table("a").snapshots()).as("the unmasked past is gone").hasSize(1);

    Files.delete(rig.folder().resolve("in/1"));
    add("2", insert("a", "{'id':3,'n':3.5}"));
    rig.sync();
    assertThat(query("SELECT id, n FROM a")).containsExactly("1|1.0", "2|2.0", "3|3.5");

    rules("{match: public.a, key: [n], columns: {mail: {mask: sha256}}}");
    add("2", insert("a", "{'id':4,'n':4}"));
    assertThat(rig.syncParking("public.a")).contains("the log no longer has all of its events");
    assertThatThrownBy(() -> rig.recopy("public.a")).hasMessageContaining("cannot keep its rows");
    rules("{match: public.a, key: [id], columns: {mail: {mask: sha256}}}");
    rig.recopy("public.a");
    assertThat(query("SELECT id FROM a")).containsExactly("1", "2", "3", "4");
  }

  @Test
  void aLateFileIsRefusedAndThenReadInItsPlace() {
    rules("{match: public.a, mode: append}");
    add("2", insert("a", "{'id':2}"));
    rig.sync();
    add("1", insert("a", "{'id':1}"));
    assertThatThrownBy(rig::sync)
        .isInstanceOf(FirnException.NeedsDecision.class)
        .hasMessageContaining("1, which sorts before 2, came late");
    rig.engine().recopyAll();
    assertThat(rig.lake().query("SELECT id FROM a ORDER BY __event_number"))
        .containsExactly("1", "2");
  }

  @Test
  void afterAReplacedFileTheEarlierOnesAreNotReadAgain() {
    add("1", insert("a", "{'id':1,'s':'old'}"), insert("a", "{'id':2,'s':'old'}"));
    add("2", update("a", "{'id':1,'s':'new'}"), delete("a", "{'id':2}"));
    rig.sync();
    Events.write(rig.folder().resolve("in/2"), "");
    rig.engine().recopyAll();
    assertThat(rig.lake().table("a").currentSnapshot().summary())
        .containsEntry(CommittedPosition.POSITION, "2/2:0:0:0");
    add("2", insert("a", "{'id':3,'s':'new'}"));
    rig.sync();
    assertThat(query("SELECT id, s FROM a")).containsExactly("1|new", "3|new");
  }

  @Test
  void aChangeOfKeyRemovesTheOldRowWhateverBecomesOfItsInsert() {
    source("format: debezium-json, on-bad-event: dead-letter");
    String event =
        Events.json("{'op':'%s','%s':%s,'source':{'schema':'public','table':'a','lsn':%d}}");
    String toast = "\"s\":\"__debezium_unavailable_value\"";
    add("1", insert("a", "{'id':1,'s':'kept'}"), insert("a", "{'id':5,'s':'x'}"));
    rig.sync();
    add(
        "1",
        event.formatted("d", "before", "{\"id\":1}", 7),
        "null",
        event.formatted("c", "after", "{\"id\":2,\"more\":1," + toast + "}", 7),
        event.formatted("d", "before", "{\"id\":5}", 8),
        event.formatted("c", "after", "{" + toast + "}", 8));
    rig.sync();
    assertThat(query("SELECT id, s, more FROM a")).containsExactly("2|kept|1");
  }

  @Test
  void madeUpValuesOfADeleteAreNoVersionAndNoKey() {
    rules("{match: public.a, key: id, version-column: v}, {match: public.b, key: mail}");
    String delete =
        Events.json(
            "{'op':'d','before':{'tenant':4,'id':1,'v':0,'mail':''},'source':{'schema':'public','table':'%s','lsn':9}}");
    add(
        "1",
        insert("a", "{'tenant':4,'id':1,'v':5}"),
        insert("a", "{'id':2,'v':null}"),
        insert("b", "{'id':1,'mail':'x'}"),
        delete.formatted("a"),
        delete.formatted("b"));
    assertThatThrownBy(rig::sync)
        .hasMessageContaining("line 5: its old row has no real value for the key's column mail");
    assertThat(query("SELECT id FROM a")).containsExactly("2");
  }

  @Test
  void aNewTableThatItsRuleDoesNotFitWaitsAlone() {
    rules("{match: public.a, deletes: soft}, {match: public.b, key: id}");
    add("1", insert("a", "{'id':1}"), insert("b", "{'id':1}"));
    assertThat(rig.syncParking("public.a")).contains("it has no key");
    add("1", insert("a", "{'id':2}"), insert("b", "{'id':2}"));
    rig.syncParking("public.a");
    assertThat(query("SELECT id FROM b")).containsExactly("1", "2");
    rules("{match: public.a, key: id, deletes: soft}, {match: public.b, key: id}");
    rig.sync();
    assertThat(query("SELECT id, _firn_deleted FROM a")).containsExactly("1|false", "2|false");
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
    rig.sync();
    rig.settings("commit: {max-rows: 1}\ntables: [{match: public.*, key: id}]");
    // The new table is behind the letters, and the run ends before it has caught up.
    AtomicInteger commits = new AtomicInteger();
    FaultyLake lake =
        new FaultyLake(rig)
            .onCommit(
                (table, commit) -> {
                  if (table.equals("a") && commits.incrementAndGet() > 3) {
                    throw new CutOff();
                  }
                  commit.run();
                });
    assertThatThrownBy(lake.engine()::sync).isInstanceOf(CutOff.class);
    assertThat(query("SELECT id FROM a")).containsExactly("1", "2");
    rig.sync();
    assertThat(query("SELECT place FROM firn_meta.dead_letters_" + rig.name()))
        .containsExactly("1, line 2");
  }

  @Test
  void lateEventsStayOutAcrossRestarts() {
    rules("{match: public.a, key: [id], version-column: v}");
    String keyOnly =
        Events.json(
            "{'op':'d','before':{'id':3,'v':0,'s':''},'source':{'schema':'public','table':'a','lsn':9}}");
    add(
        "1",
        insert("a", "{'id':1,'v':5,'s':'new'}"),
        delete("a", "{'id':2,'v':5,'s':'x'}"),
        insert("a", "{'id':3,'v':5,'s':'x'}"),
        keyOnly);
    rig.sync();
    rig.deleteCache();
    add(
        "1",
        update("a", "{'id':1,'v':4,'s':'old'}"),
        update("a", "{'id':2,'v':5,'s':'old'}"),
        update("a", "{'id':3,'v':5,'s':'old'}"),
        update("a", "{'id':4,'v':1,'s':'new'}"));
    rig.sync();
    assertThat(query("SELECT id, s FROM a")).containsExactly("1|new", "4|new");
    add("1", update("a", "{'id':1,'v':'10'}"));
    assertThatThrownBy(rig::sync).hasMessageContaining("a number in quotes");
  }

  @Test
  void theLogsOwnNumberCanBeTheVersion() {
    rules("{match: public.a, key: [id], metadata-columns: true, version-column: _event_lsn}");
    String event =
        Events.json(
            "{'op':'%s','%s':{'id':%d,'s':'%s'},'source':{'schema':'public','table':'a','lsn':%d}}");
    add(
        "1",
        event.formatted("r", "after", 1, "read", 30),
        event.formatted("u", "after", 1, "new", 20),
        event.formatted("d", "before", 2, "", 21));
    rig.sync();
    add(
        "1",
        event.formatted("c", "after", 1, "old", 10),
        event.formatted("c", "after", 2, "old", 11),
        event.formatted("d", "before", 1, "", 12));
    rig.sync();
    assertThat(query("SELECT id, s, _event_lsn FROM a")).containsExactly("1|new|20");
  }

  @Test
  void aBadEventStopsTheSyncOrBecomesADeadLetterOnce() {
    String keyless = insert("a", "{'name':'x'}");
    add("1", insert("a", "{'id':1}"), "{oops", keyless, insert("a", "{'id':2}"));
    assertThat(rig.engine().check())
        .anyMatch(finding -> finding.isFailure() && finding.text().contains("1, line 2"));
    for (int attempt = 0; attempt < 2; attempt++) {
      assertThatThrownBy(rig::sync)
          .isInstanceOf(FirnException.NeedsDecision.class)
          .hasMessageStartingWith("1, line 2: it is not valid JSON");
    }
    assertThat(query("SELECT id FROM a")).containsExactly("1");

    source("format: debezium-json, on-bad-event: dead-letter");
    rig.sync();
    rig.recopy("public.a");
    rules("{match: public.a, key: [id]}, {match: public.b, columns: {card: {exclude: true}}}");
    add("2", "{'card':'4111");
    rig.sync();
    assertThat(query("SELECT id FROM a")).containsExactly("1", "2");
    assertThat(
            query(
                "SELECT place, source_table, from_utf8(record) FROM firn_meta.dead_letters_"
                    + rig.name()))
        .containsExactly(
            "1, line 2|null|{oops", "1, line 3|public.a|" + keyless, "2, line 1|null|null");
    assertThatThrownBy(() -> rig.engine().verify(false, verdict -> {}))
        .hasMessageContaining("only events");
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
        Events.of(
            "a",
            "r",
            "null",
            Events.json("{'id':1,'card':'4111','at':1500,'fare':'/zk=','day':19723,'ok':1}")),
        insert("a", "{'id':2,'day':'2024-02-30'}"),
        delete("a", "{'id':2}"));
    rig.sync();
    assertThat(
            query(
                "SELECT id, CAST(\"at\" AS varchar), fare, day, ok, unseen, _firn_deleted,"
                    + " _change_operation_type, element_at(_rescued, 'day') FROM a"))
        .containsExactly(
            "1|1970-01-01 00:00:01.500000|-1.99|2024-01-01|true|null|false|r|null",
            "2|null|null|null|null|null|true|d|2024-02-30");
    assertThat(rig.lake().fieldIds("a")).doesNotContainKey("card");
  }

  @Test
  void aMistypedMaskStopsTheFirstSync() {
    rules("{match: public.a, key: id, columns: {emial: {mask: sha256}}}");
    add("1", insert("a", "{'id':1,'email':'x'}"));
    assertThatThrownBy(rig::sync)
        .isInstanceOf(FirnException.BadSettings.class)
        .hasMessageContaining("Did you mean \"email\"");
    assertThat(rig.lake().tables()).isEmpty();
  }

  @Test
  void aChangeOfADeclaredTypeIsJudgedByCompatibility() {
    BiFunction<String, String, String> typed =
        (type, row) ->
            Events.json(
                    "{'schema':{'fields':[{'field':'after','fields':[{'field':'v','type':'"
                        + type
                        + "'}]}]},'payload':")
                + insert("a", row)
                + "}";
    add("1", typed.apply("int32", "{'id':1,'v':1}"));
    rig.sync();
    add("1", typed.apply("int64", "{'id':2,'v':5000000000}"));
    rig.sync();
    assertThat(rig.lake().copies("a")).isOne();
    add("1", typed.apply("string", "{'id':3,'v':'many'}"));
    assertThat(rig.syncParking("public.a")).contains("compatibility: backward refuses");
    rig.recopy("public.a");
    assertThat(query("SELECT v FROM a")).containsExactly("1", "5000000000", "many");
  }

  @Test
  void mongoUpdatesReachIntoDocuments() {
    source("format: mongodb-change-stream, on-missing-row: fill-null");
    rules("{match: public.*, version-column: v}");
    add(
        "1",
        mongo(
            "insert",
            1,
            "'fullDocument':{'_id':1,'v':1,'doc':{'tags':[1,2,3],'old':1,'a.b':0},'shape':'flat','gone':1}"));
    rig.sync();
    add(
        "1",
        mongo(
            "update",
            1,
            "'updateDescription':{'updatedFields':{'doc.tags.1':{'c':1},'doc.a.b':7,'shape':{'x':1}},'removedFields':['doc.old','gone'],"
                + "'truncatedArrays':[{'field':'doc.tags','newSize':1}],'disambiguatedPaths':{'doc.a.b':['doc','a.b']}}"),
        mongo("update", 1, "'updateDescription':{'updatedFields':{'shape.x':2}}"),
        mongo("update", 2, "'updateDescription':{'updatedFields':{'gone':5}}"));
    rig.sync();
    assertThat(query("SELECT _id, doc, shape, gone, element_at(_rescued, 'shape') FROM docs"))
        .containsExactly(
            Events.json("1|{'tags':[1,{'c':1}],'a.b':7}|null|null|{'x':2}"), "2|null|null|5|null");
  }

  @Test
  void standardInputIsTakenOnceHoweverOftenItIsGiven() {
    rig.sourceKeys("{type: files, path: '-', format: debezium-json}");
    rules("{match: public.a, mode: append}");
    String first = insert("a", "{'id':1}") + "\n";
    InputStream original = System.in;
    try {
      for (String input :
          List.of(
              first,
              first,
              first + insert("a", "{'id':2,'more':1}"),
              "",
              insert("a", "{'id':3}"))) {
        System.setIn(new ByteArrayInputStream(input.getBytes(UTF_8)));
        rig.sync();
      }
    } finally {
      System.setIn(original);
    }
    assertThat(query("SELECT id FROM a")).containsExactly("1", "2", "3");
  }

  @Test
  void theExampleRuns() {

    new IngestEngine(Examples.load("files", rig, Map.of())).sync();
    assertThat(query("SELECT id, status, total, note FROM orders"))
        .containsExactly("1|paid|12.50|ring twice", "3|new|0.99|null");
  }

  private void source(String keys) {
    rig.sourceKeys("{type: files, path: in, " + keys + "}");
  }

  private void rules(String rules) {
    rig.settings("tables: [" + rules + "]");
  }

  private void add(String file, String... lines) {
    Events.append(rig.folder().resolve("in").resolve(file), lines);
  }

  private List<String> query(String select) {
    return rig.lake().query(select + " ORDER BY 1");
  }

  private static String mongo(String operation, int id, String rest) {
    return Events.json(
        "{'operationType':'%s','ns':{'db':'public','coll':'docs'},'documentKey':{'_id':%d},%s}"
            .formatted(operation, id, rest));
  }
}
