package dev.firn.engine.context;

import static org.assertj.core.api.Assertions.assertThat;

import dev.firn.columnar.batch.ChangeBatch;
import dev.firn.engine.config.CopySettings;
import dev.firn.source.column.RowBatcher;
import java.util.ArrayList;
import java.util.List;
import java.util.OptionalLong;
import java.util.concurrent.atomic.AtomicInteger;
import org.apache.arrow.memory.BufferAllocator;
import org.apache.arrow.memory.RootAllocator;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;

class ReadThrottleTest {
  private static final long SECOND = 1_000_000_000;

  private final ReadThrottle throttle =
      new ReadThrottle(new CopySettings(2, OptionalLong.of(1000)));

  @Test
  void readersQueueForOneRateAndAnIdleTimeAllowsNoBurst() {
    long now = System.nanoTime() + 3600 * SECOND;

    assertThat(throttle.reserve(1500, now) - now).isEqualTo(SECOND);
    assertThat(throttle.reserve(2000, now) - now).isEqualTo(3 * SECOND);
    assertThat(throttle.reserve(1000, now + 3 * SECOND) - now).isEqualTo(4 * SECOND);
  }

  @Test
  @Timeout(60)
  void aPauseOfHoursEndsWhenTheReadIsCancelled() {
    AtomicInteger asked = new AtomicInteger();

    throttle.pause(() -> 10_000_000, () -> asked.incrementAndGet() == 3);

    assertThat(asked).hasValue(3);
  }

  @Test
  void eachBatchIsOneWorkersShareOfASecond() {
    List<Long> sizes = new ArrayList<>();
    try (BufferAllocator allocator = new RootAllocator();
        RowBatcher rows =
            RowBatcher.ofCopy(
                List.of(),
                RowBatcher.LARGE_BATCH_BYTES,
                () -> throttle.limit(ChangeBatch.standalone(List.of(), allocator)),
                batch -> {
                  sizes.add(batch.sourceBytes());
                  batch.clear();
                  return batch;
                })) {
      for (int row = 0; row < 12; row++) {
        rows.startRow(null);
        rows.endRow(ChangeBatch.Operation.INSERT, 100);
      }
      rows.flush();
    }

    assertThat(sizes).containsExactly(500L, 500L, 200L);
  }
}
