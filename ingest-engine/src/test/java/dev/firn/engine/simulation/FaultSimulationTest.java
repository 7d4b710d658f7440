package dev.firn.engine.simulation;

import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import org.junit.jupiter.api.Test;

class FaultSimulationTest {
  /** Enough for each fault to meet each operation. */
  private static final int LONG_RUN = 2000;

  @Test
  void tablesEqualTheirSourceExactlyOnceUnderEveryFault() throws IOException, InterruptedException {
    int histories = FaultSimulation.histories();
    FaultSimulation simulation = FaultSimulation.play(FaultSimulation.firstSeed(), histories);
    if (!simulation.failures().isEmpty()) {
      throw simulation.failures().get(0);
    }
    FaultCounts tally = simulation.tally();
    if (histories >= FaultSimulation.DEFAULT_HISTORIES) {
      assertThat(tally.unusedFaults()).isEmpty();
      assertThat(tally.unharmedOperations()).isEmpty();
      assertThat(tally.count(ModelCheck.RESUMED_COPIES)).isPositive();
      assertThat(tally.count(ModelCheck.TIMES_OF_ABSENT_TABLES)).isPositive();
      assertThat(tally.count(ModelCheck.COMPACTIONS)).isPositive();
      assertThat(tally.count(HistoryCheck.VERSIONS)).isPositive();
      assertThat(tally.count(ModelCheck.JOINT_COMMITS)).isPositive();
      assertThat(tally.count(SimulatedHistory.PARKED)).isPositive();
      assertThat(tally.count(SimulatedHistory.GAPS)).isPositive();
      assertThat(tally.count(SimulatedHistory.SMOOTH_FAILOVERS)).isPositive();
      assertThat(tally.count(SimulatedHistory.TAKEOVERS)).isPositive();
    }
    if (histories >= LONG_RUN) {
      assertThat(tally.missingPairs()).isEmpty();
    }
  }
}
