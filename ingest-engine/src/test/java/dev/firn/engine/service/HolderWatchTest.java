package dev.firn.engine.service;

import static org.assertj.core.api.Assertions.assertThat;

import dev.firn.engine.config.PipelineSettings;
import dev.firn.source.SourceState;
import dev.firn.source.support.Polling;
import java.nio.file.Path;
import java.time.Duration;
import java.util.function.UnaryOperator;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class HolderWatchTest {
  private static final Lease SILENT =
      new Lease(new Lease.Holder("ab", 1, "there"), Duration.ofMillis(500), false, 0, false);

  @TempDir Path folder;

  @AfterEach
  void restoreTheGrace() {
    System.clearProperty("firn.lease.grace-ms");
  }

  @Test
  void theTimeThatTheLakeHangsDoesNotCountAgainstTheHolder() {
    System.setProperty("firn.lease.grace-ms", "0");
    PipelineSettings settings = new Machine(folder, "one", "").settings();
    boolean[] hangs = {false};
    try (ServiceTable table =
        new ServiceTable(
            settings,
            () -> {
              if (hangs[0]) {
                Polling.until(() -> false, SILENT.timeout().plusMillis(100), Duration.ofMillis(50));
              }
              return settings.lake().open();
            })) {
      table.update(state -> state.withLease(SILENT));
      HolderWatch watch =
          new HolderWatch(
              table, new HolderLocks(settings, () -> settings.connect(() -> SourceState.EMPTY)));
      watch.look(UnaryOperator.identity());

      table.close();
      hangs[0] = true;

      assertThat(watch.look(UnaryOperator.identity()).isHeldBy(SILENT.holder())).isTrue();
      assertThat(watch.look(UnaryOperator.identity()).isHeldBy(SILENT.holder())).isTrue();
    }
  }
}
