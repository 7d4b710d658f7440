package dev.firn.engine.runtime;

import static org.assertj.core.api.Assertions.assertThat;

import dev.firn.catalog.concurrent.RequestLimit;
import java.nio.file.Path;
import java.util.concurrent.CountDownLatch;
import java.util.function.Consumer;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** With a catalog that answers only once every table has asked, one table after another hangs. */
class TablesSideBySideTest {
  /** More than are given a thread from the start, on any machine. */
  private static final String[] TABLES =
      IntStream.range(0, 18).mapToObj(number -> "t" + number).toArray(String[]::new);

  @Test
  void tablesAreCreatedLoadedCommittedAndTaggedSideBySide(@TempDir Path folder) {
    try (MemoryPipeline pipeline = new MemoryPipeline(folder)) {
      pipeline.settings("commit: {interval: 1h}");
      pipeline.database.create(TABLES);
      pipeline.beforeCommit = onceAllHaveAsked(pipeline);
      assertThat(pipeline.sync()).isEmpty();

      for (String table : TABLES) {
        pipeline.database.put(table, 1, "changed");
      }
      pipeline.beforeLoad = onceAllHaveAsked(pipeline);
      pipeline.beforeCommit = onceAllHaveAsked(pipeline);
      assertThat(pipeline.sync()).isEmpty();
      pipeline.assertEqual(TABLES);

      pipeline.beforeLoad = onceAllHaveAsked(pipeline);
      pipeline.beforeCommit = onceAllHaveAsked(pipeline);
      assertThat(pipeline.engine().tag("kept").tagged()).hasSameSizeAs(TABLES);
    }
  }

  private static Consumer<String> onceAllHaveAsked(MemoryPipeline pipeline) {
    CountDownLatch asked = new CountDownLatch(TABLES.length);
    return table -> {
      if (table.matches("t\\d+")) {
        RequestLimit.ofProcess()
            .send(
                "catalog",
                () -> {
                  asked.countDown();
                  MemoryPipeline.pass(asked);
                  return true;
                });
      }
    };
  }
}
