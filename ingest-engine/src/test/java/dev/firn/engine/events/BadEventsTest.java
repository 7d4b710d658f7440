package dev.firn.engine.events;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.firn.engine.runtime.IngestEngine;
import dev.firn.source.support.Polling;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** A bad event whose table is known parks only that table, which misses nothing. */
class BadEventsTest {
  @TempDir private Path folder;
  private EventPipeline files;

  @BeforeEach
  void readFiles() {
    files = new EventPipeline(folder);
  }

  @Test
  void theTableGoesOnFromItsBadEventOnceThatIsSetAside() {
    files.settings("tables: [{match: mill.log, mode: append}, {match: '*.*', key: id}]");
    files.add("1", insert("log", "{'id':1}"), insert("good", "{'id':1}"));
    files.add("2", insert("log", "{'id':2}"), insert("log", "{'id':3,'id':3}"));
    files.add("2", insert("log", "{'id':4}"), insert("good", "{'id':2}"));
    assertThat(files.syncParking("mill.log")).contains("2, line 2: it has the field id twice");

    files.remove("1");
    files.add("3", insert("log", "{'id':5}"), insert("good", "{'id':3}"));
    assertThat(files.syncParking("mill.log")).contains("2, line 2");
    assertThat(files.select("mill.log", "id")).containsExactly("1", "2");
    assertThat(files.select("mill.good", "id")).containsExactly("1", "2", "3");

    files.source("on-bad-event: dead-letter");
    files.sync();
    assertThat(files.select("mill.log", "id")).containsExactly("1", "2", "4", "5");
    assertThat(files.select("firn_meta.dead_letters_events", "place", "source_table"))
        .containsExactly("2, line 2|mill.log");
  }

  /** The log is no longer whole by then, but still has all the events of that table. */
  @Test
  void aTableWhoseFirstEventIsBadStartsThereOnceItsRuleIsMended() {
    files.add("1", insert("good", "{'id':1}"));
    files.add(
        "2", insert("good", "{'id':2}"), insert("new", "{'code':'a'}"), insert("good", "{'id':3}"));
    assertThat(files.syncParking("mill.new")).contains("2, line 2", "key's column id");
    files.remove("1");
    files.add("3", insert("new", "{'code':'b'}"), insert("good", "{'id':4}"));
    assertThat(files.syncParking("mill.new")).contains("2, line 2");
    assertThat(files.select("mill.good", "id")).containsExactly("1", "2", "3", "4");

    files.settings("tables: [{match: mill.new, key: code}, {match: '*.*', key: id}]");
    files.sync();
    assertThat(files.select("mill.new", "code")).containsExactly("a", "b");
  }

  @Test
  void aTableWhoseEventsWereRemovedMeanwhileStaysParked() {
    files.add("1", insert("t", "{'id':1}"), insert("t", "{}"), insert("t", "{'id':2}"));
    files.add("1", insert("new", "{}"), insert("new", "{'id':1}"));
    files.add("2", insert("t", "{'id':3}"), insert("new", "{'id':2}"));
    assertThat(files.parked()).containsOnlyKeys("mill.t", "mill.new");

    files.remove("1");
    files.source("on-bad-event: dead-letter");
    assertThat(files.parked())
        .containsOnlyKeys("mill.t", "mill.new")
        .allSatisfy((table, reason) -> assertThat(reason).contains("firn recopy " + table));
    assertThat(files.select("mill.t", "id")).containsExactly("1");
  }

  @Test
  void aTableWithoutASchemaStaysParkedWhenAllItsEventsAreGone() {
    files.settings("tables: [{match: mill.good, key: id}, {match: mill.new, key: id}]");
    files.add("1", insert("new", "{}"), insert("new", "{'id':1}"), insert("late", "{'id':1}"));
    files.add("2", insert("good", "{'id':1}"));
    files.syncParking("mill.new");

    files.remove("1");
    files.settings("tables: [{match: '*.*', key: id}]");
    assertThat(files.parked())
        .containsOnlyKeys("mill.new", "mill.late")
        .allSatisfy((table, reason) -> assertThat(reason).contains("firn recopy " + table));

    files.add("3", insert("new", "{'id':2}"));
    assertThat(files.recopy("mill.late")).containsOnlyKeys("mill.new");
    assertThat(files.rows("mill.new")).isEmpty();

    files.add("4", insert("late", "{'id':2}"));
    assertThat(files.recopy("mill.new")).isEmpty();
    assertThat(files.rows("mill.new")).containsExactly("2");
    assertThat(files.rows("mill.late")).containsExactly("2");
  }

  @Test
  void aBadEventThatWasSkippedForLackOfARuleIsMetOnceThereIsOne() {
    files.settings("tables: [{match: mill.good, key: id}]");
    files.add("1", insert("t", "{'id':1,'id':1}"), insert("good", "{'id':1}"));
    files.sync();

    files.settings("tables: [{match: '*.*', key: id}]");
    files.add("1", insert("t", "{'id':2}"));
    assertThat(files.syncParking("mill.t")).contains("1, line 1");
  }

  @Test
  void aBadFirstEventDoesNotHideThatEarlierOnesAreGone() {
    files.settings("tables: [{match: mill.good, key: id}]");
    files.add("1", insert("late", "{'id':1}"), insert("good", "{'id':1}"));
    files.add("2", insert("late", "{}"), insert("late", "{'id':2}"), insert("good", "{'id':2}"));
    files.sync();
    files.remove("1");
    files.settings("tables: [{match: '*.*', key: id}]");
    assertThat(files.syncParking("mill.late")).contains("2, line 1");

    files.source("on-bad-event: dead-letter");
    assertThat(files.syncParking("mill.late")).contains("firn recopy mill.late");
  }

  @Test
  void aRecopyAfterALineWasCorrectedRepeatsNothingInItsTable() throws IOException {
    files.settings("tables: [{match: mill.log}, {match: '*.*', key: id}]");
    files.add("1", insert("log", "{'id':1}"), insert("good", "{'id':1}"));
    files.add("1", insert("log", "{'id':2,'id':2}"), insert("good", "{'id':2}"));
    files.add("2", insert("log", "{'id':3}"), insert("good", "{'id':3}"));
    files.syncParking("mill.log");

    replace("1", "'id':2,'id':2", "'id':2");
    assertThatThrownBy(files::sync).hasMessageContainingAll("bad line", "firn recopy --all");
    assertThat(files.engine().recopyAll().parked()).isEmpty();
    assertThat(files.select("mill.log", "id")).containsExactly("1", "2", "3");
    assertThat(files.select("mill.good", "id")).containsExactly("1", "2", "3");
  }

  @Test
  void aCorrectedLineIsPutBackForAnAppendTableThatHasReadPastIt() throws IOException {
    files.settings("tables: [{match: '*.*', mode: append}]");
    files.add("1", insert("t", "{'id':1}"), insert("good", "{'id':1}"));
    files.add("1", insert("t", "{'id':20,'id':20}"), insert("good", "{'id':2}"));
    assertThat(files.syncParking("mill.t")).contains("Leave the event where it is");

    replace("1", "'id':20,'id':20", "'id':20");
    assertThatThrownBy(files::sync)
        .hasMessageContainingAll("put the file back", "on-bad-event: dead-letter", "new file");
    replace("1", "'id':20", "'id':20,'id':20");
    files.source("on-bad-event: dead-letter");
    files.add("2", insert("t", "{'id':20}"));
    files.sync();
    assertThat(files.select("mill.t", "id")).containsExactly("1", "20");
    assertThat(files.select("mill.good", "id")).containsExactly("1", "2");
  }

  @Test
  void aFieldWithABlankNameIsHiddenByTheNameOfItsColumn() {
    files.settings("tables: [{match: '*.*', key: id, columns: {_blank: {exclude: true}}}]");
    files.add("1", insert("t", "{'id':1,'':'secret','n':2}"));
    files.sync();
    assertThat(files.rows("mill.t")).containsExactly("1|2");
  }

  /** Debezium names the table after the row, and this row names another one. */
  @Test
  void theTableIsFoundBehindARowThatCannotBeParsed() throws IOException {
    String row = "{'id':1,'source':{'db':'mill','table':'good'},'s':'}\\'{','v':%s}";
    List<String> lines =
        List.of(
            insert("huge", row.formatted("'" + "x".repeat(33 << 20) + "'")),
            insert("deep", row.formatted("[".repeat(200) + "]".repeat(200))),
            insert("latin", row.formatted("'café'")),
            insert("good", "{'id':1}"));
    Files.createDirectories(folder.resolve("in"));
    Files.writeString(
        folder.resolve("in/1"), String.join("\n", lines).replace('\'', '"'), ISO_8859_1);

    Map<String, String> parked = files.parked();

    assertThat(parked).containsOnlyKeys("mill.huge", "mill.deep", "mill.latin");
    assertThat(parked.get("mill.huge")).contains("line 1", "32 MB");
    assertThat(parked.get("mill.deep")).contains("line 2", "nested");
    assertThat(parked.get("mill.latin")).contains("line 3", "UTF-8").doesNotContain("caf");
    assertThat(files.select("mill.good", "id")).containsExactly("1");
  }

  @Test
  void aServiceGoesOnCommittingBesideParkedTables() {
    files.settings("commit: {interval: 20ms}\ntables: [{match: '*.*', key: id}]");
    files.add("1", insert("t", "{'id':1}"), insert("good", "{'id':0}"));
    files.sync();
    IngestEngine engine = files.engine();
    CompletableFuture<Void> service =
        CompletableFuture.runAsync(engine::run, task -> new Thread(task).start());
    try {
      files.add("1", insert("t", "{'x':2}"), insert("new", "{'x':1}"), insert("t", "{'id':3}"));
      for (int id = 1; id <= 3; id++) {
        int rows = id + 1;
        files.add("1", insert("good", "{'id':" + id + "}"), insert("new", "{'id':" + id + "}"));
        Polling.until(
            () -> service.isDone() || files.rows("mill.good").size() == rows,
            Duration.ofMinutes(3),
            Duration.ofMillis(20));
      }
    } finally {
      engine.control().stop();
      service.join();
    }
    assertThat(files.select("mill.good", "id")).containsExactly("0", "1", "2", "3");
    assertThat(files.select("mill.t", "id")).containsExactly("1");

    files.source("on-bad-event: dead-letter");
    files.sync();
    assertThat(files.select("mill.t", "id")).containsExactly("1", "3");
    assertThat(files.select("mill.new", "id")).containsExactly("1", "2", "3");
  }

  private void replace(String file, String old, String now) throws IOException {
    Path path = folder.resolve("in").resolve(file);
    Files.writeString(
        path, Files.readString(path).replace(old.replace('\'', '"'), now.replace('\'', '"')));
  }

  private String insert(String table, String row) {
    return files.change(table, "c", row);
  }
}
