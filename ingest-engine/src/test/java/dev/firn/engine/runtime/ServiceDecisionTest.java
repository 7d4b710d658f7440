package dev.firn.engine.runtime;

import static org.assertj.core.api.Assertions.assertThat;

import dev.firn.catalog.FirnException;
import dev.firn.engine.context.PipelineControl;
import dev.firn.engine.context.PipelineHealth;
import dev.firn.source.support.Polling;
import java.nio.file.Path;
import java.time.Duration;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicReference;
import java.util.function.BooleanSupplier;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** What a service reports while one cause after another keeps it from starting a session. */
class ServiceDecisionTest {
  @TempDir Path folder;

  @Test
  void aCauseThatIsSettledGivesWayToTheNext() {
    try (MemoryPipeline pipeline = new MemoryPipeline(folder)) {
      pipeline.database.create("t");
      pipeline.database.put("t", 1, "a");
      AtomicReference<FirnException> cause = new AtomicReference<>();
      IngestEngine engine =
          new IngestEngine(
              pipeline.engine().control().settings(),
              pipeline.engine().control().settings().lake()::open,
              () -> {
                if (cause.get() != null) {
                  throw cause.get();
                }
                return new MemorySource(pipeline.database);
              });
      PipelineControl control = engine.control();
      PipelineHealth health = control.activity().health();
      CompletableFuture<Void> running =
          CompletableFuture.runAsync(engine::run, task -> new Thread(task).start());
      try {
        await(control, () -> control.activity().currentAsOf().isPresent());
        cause.set(new FirnException.NeedsDecision("Set wal_level."));
        control.endSession();
        await(control, () -> decision(health).equals(Optional.of("Set wal_level.")));

        cause.set(new FirnException.NeedsDecision("Grant REPLICATION."));
        await(control, () -> decision(health).equals(Optional.of("Grant REPLICATION.")));

        cause.set(new FirnException.OutsideFailure("Cannot reach the source."));
        await(control, () -> health.failure().isPresent());
        assertThat(health.decision()).isEmpty();
      } finally {
        cause.set(null);
        control.stop();
        running.exceptionally(lastFailure -> null).join();
      }
    }
  }

  private static Optional<String> decision(PipelineHealth health) {
    return health.decision().map(PipelineHealth.Decision::message);
  }

  /** Cuts the service's delays short meanwhile. */
  private static void await(PipelineControl control, BooleanSupplier condition) {
    BooleanSupplier waking =
        () -> {
          control.wake();
          return condition.getAsBoolean();
        };
    assertThat(Polling.until(waking, Duration.ofSeconds(40), Duration.ofMillis(50))).isTrue();
  }
}
