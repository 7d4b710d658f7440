package dev.firn.engine.events;

import static org.assertj.core.api.Assertions.assertThat;

import dev.firn.catalog.Lake;
import dev.firn.engine.checkpoint.CheckpointTable;
import dev.firn.feed.TableRows;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import org.apache.iceberg.Snapshot;
import org.apache.iceberg.SnapshotChanges;
import org.apache.iceberg.Table;
import org.apache.iceberg.catalog.TableIdentifier;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class EventHistoryTest {
  @TempDir Path folder;

  @Test
  void eventsGiveVersionsAtTheirOwnTimesAndAReplayAddsNone() {
    EventPipeline pipeline = new EventPipeline(folder);
    pipeline.settings(
        "tables: [{match: '*.*', key: id, history: true, deletes: soft, metadata-columns: true}]");
    pipeline.add(
        "1.json",
        pipeline.change("t", "c", "{'id':1,'v':'a'}"),
        pipeline.change("t", "c", "{'id':2,'v':'a'}"),
        "{'after':{'id':2,'v':'untimed'},'source':{'db':'mill','table':'t'},'op':'u'}",
        pipeline.change("t", "u", "{'id':1,'v':'b','n':5}"),
        pipeline.change("t", "d", "{'id':1}"));
    pipeline.sync();
    pipeline.recopy("mill.t");

    assertThat(
            pipeline
                .select(
                    "mill.t_history",
                    "id",
                    "v",
                    "n",
                    "_valid_from",
                    "_valid_to",
                    "_valid_from_exact")
                .stream()
                .map(row -> row.replace("2025-10-09T08:53:20", "")))
        .containsExactly(
            "1|a|null|.001Z|.003Z|true",
            "1|b|5|.003Z|.004Z|true",
            "2|a|null|.002Z|.002001Z|true",
            "2|untimed|null|.002001Z|null|false");
  }

  @Test
  void noCheckpointHasAReplayedTableWithItsOldHistory() {
    EventPipeline pipeline = syncOneRow();
    pipeline.add("1", pipeline.change("t", "c", "{'id':2}"));
    assertThat(pipeline.recopy("mill.t")).isEmpty();

    Set<List<Integer>> sizes = new HashSet<>();
    try (Lake lake = pipeline.load().lake().open()) {
      Table checkpoints = CheckpointTable.table(lake, "events").orElseThrow();
      for (Snapshot checkpoint : checkpoints.snapshots()) {
        List<Integer> live = new ArrayList<>();
        TableRows.at(checkpoints, checkpoint.snapshotId())
            .forEachRow(
                row -> {
                  if (row.get(3).equals("live")) {
                    Table table = load(lake, (String) row.get(2));
                    List<Object> rows = new ArrayList<>();
                    TableRows.at(table, (Long) row.get(4)).forEachRow(rows::add);
                    live.add(rows.size());
                  }
                });
        sizes.add(live);
      }
    }
    assertThat(sizes)
        .contains(List.of(2, 2))
        .isSubsetOf(Set.of(List.of(), List.of(1, 1), List.of(2, 2)));
  }

  @Test
  void aReplayIsNotRepeatedForItsHistory() {
    EventPipeline pipeline = syncOneRow();
    try (Lake lake = pipeline.load().lake().open()) {
      Table history = load(lake, "mill.t_history");
      SnapshotChanges.builderFor(history)
          .build()
          .addedDataFiles()
          .forEach(file -> history.io().deleteFile(file.location()));
    }
    pipeline.add("1", pipeline.change("t", "c", "{'id':2}"));
    long copies = pipeline.copies("mill.t");

    assertThat(pipeline.recopy("mill.t")).containsOnlyKeys("mill.t");

    assertThat(pipeline.copies("mill.t")).isEqualTo(copies + 1);
    assertThat(pipeline.rows("mill.t")).containsExactly("1", "2");
  }

  @Test
  void aTableThatLeavesTheStreamForATruncateKeepsItsTimes() {
    EventPipeline pipeline = syncOneRow();
    pipeline.add(
        "1",
        pipeline.change("other", "c", "{'id':1}"),
        pipeline.change("t", "c", "{'id':2}"),
        pipeline.ddl("TRUNCATE TABLE t"),
        pipeline.change("t", "c", "{'id':3}"));
    System.setProperty("firn.history.max-quick-rows", "0");
    try {
      pipeline.sync();
    } finally {
      System.clearProperty("firn.history.max-quick-rows");
    }

    assertThat(pipeline.rows("mill.t")).containsExactly("3");
    assertThat(pipeline.select("mill.t_history", "id", "_valid_to", "_valid_to_exact"))
        .containsExactly(
            "1|2025-10-09T08:53:20.004Z|true", "2|2025-10-09T08:53:20.004Z|true", "3|null|null");
  }

  private EventPipeline syncOneRow() {
    EventPipeline pipeline = new EventPipeline(folder);
    pipeline.settings("tables: [{match: '*.*', key: id, history: true}]");
    pipeline.add("1", pipeline.change("t", "c", "{'id':1}"));
    pipeline.sync();
    return pipeline;
  }

  private static Table load(Lake lake, String name) {
    return lake.catalog().loadTable(TableIdentifier.parse(name));
  }
}
