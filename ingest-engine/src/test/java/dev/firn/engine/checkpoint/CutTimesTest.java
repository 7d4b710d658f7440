package dev.firn.engine.checkpoint;

import static org.assertj.core.api.Assertions.assertThat;

import dev.firn.writer.maintenance.TableMaintenance.Retention;
import java.time.Duration;
import java.time.Instant;
import java.util.Map;
import org.junit.jupiter.api.Test;

class CutTimesTest {
  @Test
  void eachHourWithinTheRetentionHasItsFirstCheckpoint() {
    Retention retention = new Retention(Duration.ofHours(2), Duration.ZERO, Duration.ZERO);
    Map<String, String> stored = Map.of();
    Instant start = Instant.parse("2026-03-01T00:00:07Z");
    for (int minutes = 0; minutes <= 600; minutes += 25) {
      Instant checkpoint = start.plus(Duration.ofMinutes(minutes));
      stored = CutTimes.read(stored).with(checkpoint, retention).toProperties();
    }

    assertThat(
            CutTimes.read(stored).millis().stream().map(Instant::ofEpochMilli).map(String::valueOf))
        .containsExactly(
            "2026-03-01T07:05:07Z",
            "2026-03-01T08:20:07Z",
            "2026-03-01T09:10:07Z",
            "2026-03-01T10:00:07Z");
  }
}
