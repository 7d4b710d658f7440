package dev.firn.engine.admin;

import static org.assertj.core.api.Assertions.assertThat;

import java.time.Duration;
import java.time.Instant;
import java.util.Optional;
import org.junit.jupiter.api.Test;

/**
 * Times are seconds on the clock that writes the checkpoints, on which each wait begins at 1000.
 */
class WaitStartTest {
  private long skew;
  private WaitStart start;

  @Test
  void clocksThatAgreeLeaveItAsItIs() {
    begin(0);
    look(990, 0);
    look(1003, 4);
    look(1013, 14);

    assertThat(start.time().getEpochSecond()).isEqualTo(1000);
  }

  @Test
  void aClockThatIsBehindIsCorrectedByTheFirstNewCheckpoint() {
    begin(-600);
    look(950, 0);
    assertThat(start.time().getEpochSecond()).as("not before the old checkpoint").isEqualTo(950);
    look(950, 7);
    look(1008, 8);

    assertThat(start.time().getEpochSecond()).isBetween(1000L, 1001L);
  }

  @Test
  void aClockThatIsAheadCostsOnlyTwoCheckpoints() {
    begin(3600);
    look(990, 0);
    look(999, 1);
    assertThat(start.time().getEpochSecond()).as("this one may be from before").isEqualTo(4600);
    look(1009, 10);

    assertThat(start.time().getEpochSecond()).isEqualTo(1009);
  }

  private void begin(long ownClockAhead) {
    skew = ownClockAhead;
    start = new WaitStart(Instant.ofEpochSecond(1000 + skew));
  }

  private void look(long checkpoint, long waited) {
    start.looked(
        Optional.of(Instant.ofEpochSecond(checkpoint)),
        Duration.ofSeconds(waited),
        Instant.ofEpochSecond(1000 + skew + waited));
  }
}
