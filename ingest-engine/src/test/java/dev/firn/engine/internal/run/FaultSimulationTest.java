package dev.firn.engine.internal.run;

import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import org.junit.jupiter.api.Test;

class FaultSimulationTest {
  /** Enough for each fault to meet each operation. */
  private static final int LONG_RUN = 2000;

  @Test
  void tablesEqualTheirSourceExactlyOnceUnderEveryFault() throws IOException, InterruptedException {
    int histories = Simulation.histories();
    Simulation simulation = Simulation.play(Simulation.firstSeed(), histories);
    if (!simulation.failures().isEmpty()) {
      throw simulation.failures().get(0);
    }
    Tally tally = simulation.tally();
    if (histories >= Simulation.DEFAULT_HISTORIES) {
      assertThat(tally.unusedFaults()).isEmpty();
      assertThat(tally.unharmedOperations()).isEmpty();
      assertThat(tally.count(ModelCheck.RESUMED_COPIES)).isPositive(); assertThat(tally.count(ModelCheck.COMPACTIONS)).isPositive();
    }
    if (histories >= LONG_RUN) {
      assertThat(tally.missingPairs()).isEmpty();
    }
  }
}
