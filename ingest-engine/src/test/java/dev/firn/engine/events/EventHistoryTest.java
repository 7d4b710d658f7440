package dev.firn.engine.events;

import static org.assertj.core.api.Assertions.assertThat;

import java.nio.file.Path;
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
}
