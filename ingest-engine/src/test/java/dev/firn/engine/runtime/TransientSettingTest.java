package dev.firn.engine.runtime;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.firn.catalog.FirnException;
import dev.firn.engine.context.PipelineActivity;
import dev.firn.source.support.Polling;
import dev.firn.source.support.TransientSettings;
import java.nio.file.Path;
import java.time.Duration;
import java.util.function.BooleanSupplier;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.io.TempDir;

@Timeout(value = 120, threadMode = Timeout.ThreadMode.SEPARATE_THREAD)
class TransientSettingTest {
  @Test
  void itEndsAServiceAtItsStartButNotLater(@TempDir Path folder) {
    try (MemoryPipeline pipeline = new MemoryPipeline(folder)) {
      MemoryDatabase database = pipeline.database;
      database.create("t");
      refuse(database);
      assertThatThrownBy(pipeline.engine()::run).isInstanceOf(FirnException.BadSettings.class);

      database.beforeLogState = () -> {};
      PipelineActivity activity = pipeline.serve().control().activity();
      pipeline.awaitCheckpointed("t");
      refuse(database);
      database.create("later");
      await(() -> activity.failure().isPresent());
      database.beforeLogState = () -> {};

      await(() -> activity.failure().isEmpty());
      pipeline.awaitCheckpointed("later");
    }
  }

  private static void refuse(MemoryDatabase database) {
    database.beforeLogState =
        () -> {
          throw TransientSettings.refusal("Firn could become a synchronous standby.");
        };
  }

  private static void await(BooleanSupplier condition) {
    assertThat(Polling.until(condition, Duration.ofSeconds(45), Duration.ofMillis(20))).isTrue();
  }
}
