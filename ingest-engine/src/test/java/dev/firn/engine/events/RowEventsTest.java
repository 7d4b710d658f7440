package dev.firn.engine.events;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.InstanceOfAssertFactories.MAP;

import dev.firn.catalog.FirnException;
import dev.firn.catalog.table.CommittedPosition;
import java.io.ByteArrayInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Comparator;
import java.util.List;
import java.util.stream.Stream;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** What the engine makes of events, whichever log they come from. */
class RowEventsTest {
  @TempDir private Path folder;
  private EventPipeline files;

  @BeforeEach
  void readFiles() {
    files = new EventPipeline(folder);
    source("format: debezium-json");
    rules("{match: public.*, key: [id]}");
  }

  @Test
  void aTableThatWasSkippedStartsFromTheBeginning() {
    rules("{match: public.a, key: [id]}");
    files.add("1", insert("b", "{'id':1}"), insert("a", "{'id':1}"));
    files.sync();
    assertThat(files.tables()).containsExactly("public.a");
    files.add("2", insert("b", "{'id':2}"));
    rules("{match: public.a, key: [id]}, {match: public.b, mode: append}");
    files.sync();
    files.sync();
    assertThat(files.select("public.b", "id")).containsExactly("1", "2");
  }

  @Test
  void aReplayReplacesRowsOnlyWhileTheLogIsWhole() {
    files.add("1", insert("a", "{'id':1,'mail':'x','n':1}"));
    files.add("2", insert("a", "{'id':2,'mail':'y','n':2}"));
    files.sync();
    rules("{match: public.a, key: [id], columns: {mail: {mask: sha256}}}");
    assertThat(files.syncParking("public.a")).contains("masked");
    assertThat(files.recopy("public.a")).isEmpty();
    assertThat(files.select("public.a", "id", "mail"))
        .containsExactly(
            "1|2d711642b726b04401627ca9fbac32f5c8530fb1903cc4db02258717921a4881",
            "2|a1fce4363854ff888cff4b8e7875d600c2682390412a8cf79b37d0b11148b0fa");
    assertThat(files.summaries("public.a")).as("the unmasked past is gone").hasSize(1);

    files.remove("1");
    files.add("2", insert("a", "{'id':3,'n':3.5}"));
    files.sync();
    assertThat(files.select("public.a", "id", "n")).containsExactly("1|1.0", "2|2.0", "3|3.5");

    rules("{match: public.a, key: [n], columns: {mail: {mask: sha256}}}");
    files.add("2", insert("a", "{'id':4,'n':4}"));
    assertThat(files.syncParking("public.a")).contains("the log no longer has all of its events");
    assertThatThrownBy(() -> files.recopy("public.a")).hasMessageContaining("cannot keep its rows");
    rules("{match: public.a, key: [id], columns: {mail: {mask: sha256}}}");
    assertThat(files.recopy("public.a")).isEmpty();
    assertThat(files.select("public.a", "id")).containsExactly("1", "2", "3", "4");
  }

  @Test
  void aLateFileIsRefusedAndThenReadInItsPlace() {
    rules("{match: public.a, mode: append}");
    files.add("2", insert("a", "{'id':2}"));
    files.sync();
    files.add("1", insert("a", "{'id':1}"));
    assertThatThrownBy(files::sync)
        .isInstanceOf(FirnException.NeedsDecision.class)
        .hasMessageContaining("1, which sorts before 2, came late");
    files.engine().recopyAll();
    assertThat(files.select("public.a", "__event_number", "id"))
        .map(row -> row.substring(row.indexOf('|') + 1))
        .containsExactly("1", "2");
  }

  @Test
  void afterAReplacedFileTheEarlierOnesAreNotReadAgain() throws IOException {
    files.add("1", insert("a", "{'id':1,'s':'old'}"), insert("a", "{'id':2,'s':'old'}"));
    files.add("2", update("a", "{'id':1,'s':'new'}"), delete("a", "{'id':2}"));
    files.sync();
    Files.writeString(folder.resolve("in/2"), "");
    files.engine().recopyAll();
    assertThat(files.summaries("public.a"))
        .last(MAP)
        .containsEntry(CommittedPosition.POSITION, "2/2:0:0:0");
    files.add("2", insert("a", "{'id':3,'s':'new'}"));
    files.sync();
    assertThat(files.select("public.a", "id", "s")).containsExactly("1|new", "3|new");
  }

  @Test
  void aChangeOfKeyRemovesTheOldRowWhateverBecomesOfItsInsert() {
    source("format: debezium-json, on-bad-event: dead-letter");
    String event = json("{'op':'%s','%s':%s,'source':{'schema':'public','table':'a','lsn':%d}}");
    String toast = "\"s\":\"__debezium_unavailable_value\"";
    files.add("1", insert("a", "{'id':1,'s':'kept'}"), insert("a", "{'id':5,'s':'x'}"));
    files.sync();
    files.add(
        "1",
        event.formatted("d", "before", "{\"id\":1}", 7),
        "null",
        event.formatted("c", "after", "{\"id\":2,\"more\":1," + toast + "}", 7),
        event.formatted("d", "before", "{\"id\":5}", 8),
        event.formatted("c", "after", "{" + toast + "}", 8));
    files.sync();
    assertThat(files.select("public.a", "id", "s", "more")).containsExactly("2|kept|1");
  }

  @Test
  void madeUpValuesOfADeleteAreNoVersionAndNoKey() {
    rules("{match: public.a, key: id, version-column: v}, {match: public.b, key: mail}");
    String delete =
        json(
            "{'op':'d','before':{'tenant':4,'id':1,'v':0,'mail':''},'source':{'schema':'public','table':'%s','lsn':9}}");
    files.add(
        "1",
        insert("a", "{'tenant':4,'id':1,'v':5}"),
        insert("a", "{'id':2,'v':null}"),
        insert("b", "{'id':1,'mail':'x'}"),
        delete.formatted("a"),
        delete.formatted("b"));
    assertThat(files.syncParking("public.b"))
        .contains("line 5: its old row has no real value for the key's column mail");
    assertThat(files.select("public.a", "id")).containsExactly("2");
  }

  @Test
  void aNewTableThatItsRuleDoesNotFitWaitsAlone() {
    rules("{match: public.a, deletes: soft}, {match: public.b, key: id}");
    files.add("1", insert("a", "{'id':1}"), insert("b", "{'id':1}"));
    assertThat(files.syncParking("public.a")).contains("it has no key");
    files.add("1", insert("a", "{'id':2}"), insert("b", "{'id':2}"));
    files.syncParking("public.a");
    assertThat(files.select("public.b", "id")).containsExactly("1", "2");
    rules("{match: public.a, key: id, deletes: soft}, {match: public.b, key: id}");
    files.sync();
    assertThat(files.select("public.a", "id", "_firn_deleted"))
        .containsExactly("1|false", "2|false");
  }

  @Test
  void lateEventsStayOutAcrossRestarts() throws IOException {
    rules("{match: public.a, key: [id], version-column: v}");
    String keyOnly =
        json(
            "{'op':'d','before':{'id':3,'v':0,'s':''},'source':{'schema':'public','table':'a','lsn':9}}");
    files.add(
        "1",
        insert("a", "{'id':1,'v':5,'s':'new'}"),
        delete("a", "{'id':2,'v':5,'s':'x'}"),
        insert("a", "{'id':3,'v':5,'s':'x'}"),
        keyOnly);
    files.sync();
    try (Stream<Path> cache = Files.walk(folder.resolve("cache"))) {
      cache
          .sorted(Comparator.reverseOrder())
          .forEach(path -> assertThat(path.toFile().delete()).isTrue());
    }
    files.add(
        "1",
        update("a", "{'id':1,'v':4,'s':'old'}"),
        update("a", "{'id':2,'v':5,'s':'old'}"),
        update("a", "{'id':3,'v':5,'s':'old'}"),
        update("a", "{'id':4,'v':1,'s':'new'}"));
    files.sync();
    assertThat(files.select("public.a", "id", "s")).containsExactly("1|new", "4|new");
    files.add("1", update("a", "{'id':1,'v':'10'}"));
    assertThat(files.syncParking("public.a")).contains("a number in quotes");
  }

  @Test
  void theLogsOwnNumberCanBeTheVersion() {
    rules("{match: public.a, key: [id], metadata-columns: true, version-column: _event_lsn}");
    String event =
        json(
            "{'op':'%s','%s':{'id':%d,'s':'%s'},'source':{'schema':'public','table':'a','lsn':%d}}");
    files.add(
        "1",
        event.formatted("r", "after", 1, "read", 30),
        event.formatted("u", "after", 1, "new", 20),
        event.formatted("d", "before", 2, "", 21));
    files.sync();
    files.add(
        "1",
        event.formatted("c", "after", 1, "old", 10),
        event.formatted("c", "after", 2, "old", 11),
        event.formatted("d", "before", 1, "", 12));
    files.sync();
    assertThat(files.select("public.a", "id", "s", "_event_lsn")).containsExactly("1|new|20");
  }

  @Test
  void aBadEventStopsTheSyncOrBecomesADeadLetterOnce() {
    String keyless = insert("a", "{'name':'x'}");
    files.add("1", insert("a", "{'id':1}"), "{oops", keyless, insert("a", "{'id':2}"));
    assertThat(files.engine().check())
        .anyMatch(finding -> finding.isFailure() && finding.text().contains("1, line 2"));
    for (int attempt = 0; attempt < 2; attempt++) {
      assertThatThrownBy(files::sync)
          .isInstanceOf(FirnException.NeedsDecision.class)
          .hasMessageStartingWith("1, line 2: it is not valid JSON");
    }
    assertThat(files.select("public.a", "id")).containsExactly("1");

    source("format: debezium-json, on-bad-event: dead-letter");
    files.sync();
    assertThat(files.recopy("public.a")).isEmpty();
    rules("{match: public.a, key: [id]}, {match: public.b, columns: {card: {exclude: true}}}");
    files.add("2", "{'card':'4111");
    files.sync();
    assertThat(files.select("public.a", "id")).containsExactly("1", "2");
    assertThat(files.select("firn_meta.dead_letters_events", "place", "source_table", "record"))
        .containsExactly(
            "1, line 2|null|{oops", "1, line 3|public.a|" + keyless, "2, line 1|null|null");
    assertThatThrownBy(() -> files.engine().verify(false, verdict -> {}))
        .hasMessageContaining("only events");
  }

  @Test
  void aMistypedMaskStopsTheFirstSync() {
    rules("{match: public.a, key: id, columns: {emial: {mask: sha256}}}");
    files.add("1", insert("a", "{'id':1,'email':'x'}"));
    assertThatThrownBy(files::sync)
        .isInstanceOf(FirnException.BadSettings.class)
        .hasMessageContaining("Did you mean \"email\"");
    assertThat(files.tables()).isEmpty();
  }

  @Test
  void aChangeOfADeclaredTypeIsJudgedByCompatibility() {
    files.add("1", typed("'type':'int32'", "{'id':1,'v':1}"));
    files.sync();
    files.add("1", typed("'type':'int64'", "{'id':2,'v':5000000000}"));
    files.sync();
    assertThat(files.copies("public.a")).isOne();

    rules("{match: public.*, key: [id], compatibility: full}");
    files.add("1", typed("'type':'string'", "{'id':3,'v':'many'}"));
    assertThat(files.syncParking("public.a")).contains("compatibility: full refuses");
    assertThat(files.recopy("public.a")).isEmpty();
    assertThat(files.select("public.a", "v")).containsExactly("1", "5000000000", "many");
  }

  @ParameterizedTest
  @ValueSource(strings = {"key: [id]", "mode: append", "key: [id], deletes: soft"})
  void aDeclaredTypeThatLosesNothingIsReplayedUnasked(String mode) {
    rules("{match: public.*, %s}".formatted(mode));
    files.add("1", typed("'type':'int32','name':'io.debezium.time.Date'", "{'id':1,'v':1}"));
    files.sync();
    files.add(
        "1", typed("'type':'int64','name':'io.debezium.time.MicroTimestamp'", "{'id':2,'v':7}"));
    assertThat(files.parked()).isEmpty();
    assertThat(files.select("public.a", "v"))
        .containsExactlyInAnyOrder("1970-01-02T00:00", "1970-01-01T00:00:00.000007");

    files.add("1", typed("'type':'string'", "{'id':3,'v':'soon'}"));
    assertThat(files.parked()).isEmpty();
    assertThat(files.select("public.a", "v"))
        .containsExactlyInAnyOrder("1970-01-02", "1970-01-01T00:00:00.000007", "soon");
  }

  @Test
  void aListKeepsItsShapeWhenItsElementsChangeTheirType() {
    files.add("1", typed("'type':'array','items':{'type':'int32'}", "{'id':1,'v':[1]}"));
    files.sync();
    files.add("1", typed("'type':'array','items':{'type':'string'}", "{'id':2,'v':['b']}"));
    assertThat(files.parked()).isEmpty();
    assertThat(files.select("public.a", "v")).containsExactly("[1]", "[b]");
  }

  @Test
  void aDeclaredTypeThatNeedsLostEventsParksTheTableWithItsRows() {
    files.add("1", typed("'type':'int32','name':'io.debezium.time.Date'", "{'id':1,'v':1}"));
    files.add("2", insert("b", "{'id':1}"));
    files.sync();
    files.remove("1");
    files.add(
        "2", typed("'type':'int64','name':'io.debezium.time.MicroTimestamp'", "{'id':2,'v':7}"));
    assertThat(files.syncParking("public.a")).contains("column v", "cannot be read again");
    assertThat(files.select("public.a", "id")).containsExactly("1");
  }

  @Test
  void mongoUpdatesReachIntoDocuments() {
    source("format: mongodb-change-stream, on-missing-row: fill-null");
    rules("{match: public.*, version-column: v}");
    files.add(
        "1",
        mongo(
            "insert",
            1,
            "'fullDocument':{'_id':1,'v':1,'doc':{'tags':[1,2,3],'old':1,'a.b':0},'shape':'flat','gone':1}"));
    files.sync();
    files.add(
        "1",
        mongo(
            "update",
            1,
            "'updateDescription':{'updatedFields':{'doc.tags.1':{'c':1},'doc.a.b':7,'shape':{'x':1}},'removedFields':['doc.old','gone'],"
                + "'truncatedArrays':[{'field':'doc.tags','newSize':1}],'disambiguatedPaths':{'doc.a.b':['doc','a.b']}}"),
        mongo("update", 1, "'updateDescription':{'updatedFields':{'shape.x':2}}"),
        mongo("update", 2, "'updateDescription':{'updatedFields':{'gone':5}}"));
    files.sync();
    assertThat(files.select("public.docs", "_id", "doc", "shape", "gone", "_rescued"))
        .containsExactly(
            json("1|{'tags':[1,{'c':1}],'a.b':7}|null|null|{shape={'x':2}}"), "2|null|null|5|null");
  }

  @Test
  void standardInputIsTakenOnceHoweverOftenItIsGiven() {
    files.wholeSource("type: files, path: '-', format: debezium-json");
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
        files.sync();
      }
    } finally {
      System.setIn(original);
    }
    assertThat(files.select("public.a", "id")).containsExactly("1", "2", "3");
  }

  @Test
  void aTableWithoutAKeyNeverTakesAnEventTwice() throws IOException {
    files.settings("");
    Path in = folder.resolve("in");
    files.add("1", insert("t", "{'n':1}"));
    files.add("3", insert("t", "{'n':3}"));
    files.sync();
    Files.delete(in.resolve("1"));
    files.sync();
    files.add("2", insert("t", "{'n':2}"));

    assertThatThrownBy(() -> files.engine().recopyAll())
        .isInstanceOf(FirnException.NeedsDecision.class)
        .hasMessageContainingAll("has no key", "names that sort last");
    Files.move(in.resolve("2"), in.resolve("4"));
    files.sync();
    assertThat(files.select("public.t", "n")).containsExactly("1", "2", "3");
  }

  @Test
  void checkNamesAFlinkJobAsTheSource() {
    files.wholeSource("type: flink");
    assertThat(files.engine().check())
        .anyMatch(finding -> finding.text().equals("a Flink job has no unread events."));
  }

  private void source(String keys) {
    files.wholeSource("type: files, path: in, " + keys);
  }

  private void rules(String rules) {
    files.settings("tables: [" + rules + "]");
  }

  private static String insert(String table, String row) {
    return event(table, "c", "null", row);
  }

  private static String update(String table, String row) {
    return event(table, "u", "null", row);
  }

  private static String delete(String table, String row) {
    return event(table, "d", row, "null");
  }

  /** All have the same time, so only the log orders them. */
  private static String event(String table, String op, String before, String after) {
    return json(
        "{'before':%s,'after':%s,'source':{'schema':'public','table':'%s','ts_ms':1750000000000},'op':'%s'}"
            .formatted(before, after, table, op));
  }

  private static String json(String singleQuoted) {
    return singleQuoted.replace('\'', '"');
  }

  private static String mongo(String operation, int id, String rest) {
    return json(
        "{'operationType':'%s','ns':{'db':'public','coll':'docs'},'documentKey':{'_id':%d},%s}"
            .formatted(operation, id, rest));
  }

  /** An insert into the table {@code a}, whose schema declares the column {@code v}. */
  private static String typed(String declaration, String row) {
    return json("{'schema':{'fields':[{'field':'after','fields':[{'field':'v'," + declaration)
        + json("}]}]},'payload':")
        + insert("a", row)
        + "}";
  }
}
