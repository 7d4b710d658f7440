package dev.firn.engine.simulation;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.firn.catalog.FirnException;
import dev.firn.catalog.address.OpenLake;
import dev.firn.engine.config.PipelineFile;
import dev.firn.engine.runtime.IngestEngine;
import dev.firn.source.table.SourceTable;
import dev.firn.source.table.TableName;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.SplittableRandom;
import java.util.function.Predicate;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class CycleRetryTest {
  private static final String PIPELINE =
      """
      name: shop
      source: {type: postgres, url: "postgresql://unused@127.0.0.1/unused"}
      lake: {path: unused}
      """;

  @TempDir Path folder;
  private final ModelDatabase database = new ModelDatabase(new SplittableRandom(1));
  private final ModelCheck check = new ModelCheck(database, new FaultCounts());
  private final MemoryLake lake = new MemoryLake(check);

  @Test
  void aSyncOutlastsElevenCyclesThatTheSourceChangesUnder() {
    assertThat(engineWithChangingTables(11).sync().complete()).isTrue();
    check.caughtUp(database.end(), Set.of());
    assertThat(check.breach()).isEmpty();
  }

  @Test
  void itGivesUpAtTheTwelfthAndNamesTheLastChange() {
    assertThatThrownBy(engineWithChangingTables(12)::sync)
        .isInstanceOf(FirnException.OutsideFailure.class)
        .hasMessageContaining(
            "keeps changing before Firn can catch up; last, a table came or went");
  }

  /** In each of its first cycles, the tables vanish for a moment once they are captured. */
  private IngestEngine engineWithChangingTables(int cycles) {
    SimulatedProcess process = SimulatedProcess.faultless();
    FaultySource source =
        new FaultySource(database, database.incarnation(), process, check, () -> {}) {
          private int left = cycles;
          private boolean vanished;

          @Override
          public boolean setCapturedTables(List<SourceTable> tables) {
            vanished = left-- > 0;
            return vanished;
          }

          @Override
          public List<SourceTable> describeTables(Predicate<TableName> wanted) {
            List<SourceTable> tables = vanished ? List.of() : super.describeTables(wanted);
            vanished = false;
            return tables;
          }
        };
    return new IngestEngine(
        PipelineFile.parse(PIPELINE, folder.resolve("firn.yaml"), Map.of()),
        () -> new OpenLake(new FaultyCatalog(lake, process), () -> {}),
        () -> source);
  }
}
