package dev.firn.engine.events;

import static org.assertj.core.api.Assertions.assertThat;

import java.nio.file.Path;
import java.util.List;
import org.assertj.core.api.InstanceOfAssertFactories;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** A connector's later snapshots, in files. */
class SnapshotEventsTest {
  private EventPipeline files;

  @BeforeEach
  void start(@TempDir Path folder) {
    files = new EventPipeline(folder);
  }

  @Test
  void aReplayWritesOnlyTheRowsThatDiffer() {
    files.settings("tables: [{match: mill.a, key: id}, {match: mill.bag}]");
    for (String table : List.of("a", "bag")) {
      files.add("1", files.change(table, "c", "{'id':1}"), files.change(table, "c", "{'id':2}"));
    }
    files.sync();

    for (String table : List.of("a", "bag")) {
      files.add("1", files.change(table, "c", "{'id':3}"));
      files.recopy("mill." + table);

      assertThat(files.rows("mill." + table)).containsExactly("1", "2", "3");
      assertThat(files.summaries("mill." + table))
          .last(InstanceOfAssertFactories.map(String.class, String.class))
          .containsEntry("firn.kind", "copy")
          .containsEntry("added-records", "1");
    }
  }

  @Test
  void aCompleteSnapshotReplacesTheRowsInOneCommitThoughItSpansRuns() {
    files.settings("commit: {max-rows: 1}\ntables: [{match: mill.a, key: id}, {match: mill.bag}]");
    files.add(
        "1",
        files.read("a", "{'id':1}", "first"),
        files.read("a", "{'id':2}", "last_in_data_collection"),
        files.read("bag", "{'v':1}", "first_in_data_collection"),
        files.read("bag", "{'v':2}", "last"));
    files.add(
        "2",
        files.read("a", "{'id':2}", "first"),
        files.read("bag", "{'v':2}", "first_in_data_collection"),
        files.read("a", "{'id':3}", "true"),
        files.change("a", "u", "{'id':3}"));
    files.sync();
    assertThat(files.rows("mill.a")).containsExactly("1", "2", "3");
    assertThat(files.rows("mill.bag")).containsExactly("1", "2");

    files.remove("1");
    files.add(
        "3",
        files.read("a", "{'id':4}", "last_in_data_collection"),
        files.read("bag", "{'v':2}", "true"),
        files.read("bag", "{'v':3}", "last"),
        files.change("bag", "d", "{'v':3}"),
        files.change("bag", "c", "{'v':4}"),
        files.change("a", "d", "{'id':3}"));
    files.sync();
    files.sync();
    assertThat(files.rows("mill.a")).containsExactly("2", "4");
    assertThat(files.states("mill.bag")).endsWith(List.of("1", "2"), List.of("2", "2", "4"));
  }

  @Test
  void aTableOfOneRowHasOnlyOneMarker() {
    files.add("1", files.change("a", "c", "{'id':1}"), files.change("b", "c", "{'id':1}"));
    files.add("1", files.read("a", "{'id':2}", "first"), files.read("b", "{'id':2}", "last"));
    files.sync();
    assertThat(files.rows("mill.a")).containsExactly("2");
    assertThat(files.rows("mill.b")).containsExactly("2");
  }

  @Test
  void whatIsNoCompleteSnapshotRemovesNothing() {
    String middle = files.read("a", "{'id':2}", "true");
    String first = files.read("a", "{'id':1}", "first");
    String last = files.read("a", "{'id':3}", "last");
    files.add("1", first, middle, last, middle, last);
    files.add("1", files.change("a", "c", "{'id':4}"), last);
    files.add("1", files.read("a", "{'id':5}", "incremental"), files.change("a", "c", "{'id':6}"));
    files.add(
        "1",
        files.read("a", "{'id':7}", "first"),
        files.read("a", "{'id':8}", "true"),
        files.change("a", "c", "{'id':9}"),
        files.read("b", "{'id':1}", "last"));
    files.sync();
    assertThat(files.rows("mill.a")).hasSize(9);

    files.source("partial-snapshots: true");
    files.add("1", files.read("a", "{'id':1}", "first"), files.read("a", "{'id':2}", "last"));
    files.sync();
    assertThat(files.rows("mill.a")).hasSize(9);
  }

  @Test
  void aSnapshotWhoseStartIsGoneParksTheTableUntilTheNext() {
    files.add("1", files.change("a", "c", "{'id':1}"), files.read("a", "{'id':2}", "first"));
    files.add("2", files.read("a", "{'id':3}", "true"));
    files.sync();
    files.remove("1");
    files.add("2", files.read("a", "{'id':4}", "last"));
    assertThat(files.parked().get("mill.a")).contains("since the snapshot", "firn recopy mill.a");
    assertThat(files.rows("mill.a")).contains("1", "2", "3");

    files.add("2", files.read("a", "{'id':2}", "first"), files.read("a", "{'id':5}", "last"));
    assertThat(files.recopy("mill.a")).isEmpty();
    assertThat(files.rows("mill.a")).containsExactly("2", "5");
  }

  @Test
  void aSharedTableIsParkedUntilItsSnapshotsAreTakenAsPartial() {
    files.settings("tables: [{match: mill.a, key: id, shared: true}]");
    files.add("1", files.change("a", "c", "{'id':1}"));
    files.add("1", files.read("a", "{'id':2}", "first"), files.read("a", "{'id':3}", "last"));
    assertThat(files.parked().get("mill.a")).contains("shared", "partial-snapshots: true");
    files.source("partial-snapshots: true");
    assertThat(files.recopy("mill.a")).isEmpty();
    assertThat(files.rows("mill.a")).containsExactly("1", "2", "3");
  }

  @Test
  void anUpdateOfPartOfAMissingRowParksTheTableUntilASnapshot() {
    files.add("1", files.change("a", "c", "{'id':1,'s':'x'}"));
    files.sync();
    files.add("1", files.change("a", "u", "{'id':2,'s':'__debezium_unavailable_value'}"));
    assertThat(files.parked().get("mill.a")).contains("column s", "snapshot", "on-missing-row");
    assertThat(files.recopy("mill.a")).containsOnlyKeys("mill.a");
    assertThat(files.rows("mill.a")).containsExactly("1|x");

    files.add(
        "1",
        files.read("a", "{'id':1,'s':'x'}", "first"),
        files.read("a", "{'id':2,'s':'long'}", "last"));
    assertThat(files.recopy("mill.a")).isEmpty();
    assertThat(files.rows("mill.a")).containsExactly("1|x", "2|long");

    files.source("on-missing-row: fill-null");
    files.add("1", files.change("a", "u", "{'id':3,'s':'__debezium_unavailable_value'}"));
    files.sync();
    assertThat(files.rows("mill.a")).contains("3|null");
  }
}
