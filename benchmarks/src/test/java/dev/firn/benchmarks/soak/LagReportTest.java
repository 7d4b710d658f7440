package dev.firn.benchmarks.soak;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.firn.benchmarks.measure.WrongResultException;
import dev.firn.benchmarks.soak.Application.History;
import dev.firn.benchmarks.soak.Application.Transaction;
import java.time.Duration;
import java.util.List;
import org.junit.jupiter.api.Test;

class LagReportTest {
  @Test
  void aTableThatIsBeingMigratedCountsAgainstTheTargetAndTheBrokenOneDoesNot() {
    // Here a write's position is the time at which it arrives.
    List<Transaction> writes =
        List.of(
            new Transaction("a", 0, 10, 20),
            new Transaction("a", 0, 95, 135),
            new Transaction("a", 0, 130, 150),
            new Transaction("a", 0, 140, 150),
            new Transaction("b", 0, 100, 105),
            new Transaction(SoakDatabase.BROKEN, 0, 0, 9999));
    History history = new History(writes, List.of(new Transaction("a", 100, 101, 0)));

    LagReport report = new LagReport(history, Transaction::position, Duration.ofNanos(10));

    assertThat(report.toString().replaceAll(" +", " "))
        .contains(
            "All healthy tables 5 1.00 4.00 4.00",
            "while being migrated 2 3.00 4.00 4.00",
            "at other times 3 1.00 1.00 1.00");
    assertThatThrownBy(() -> WrongResultException.unlessMet(report.target()))
        .hasMessageContaining("4.00  at most 3: missed");
  }
}
