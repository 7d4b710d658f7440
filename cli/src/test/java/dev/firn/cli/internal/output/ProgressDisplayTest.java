package dev.firn.cli.internal.output;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import dev.firn.engine.context.PipelineActivity;
import dev.firn.engine.context.PipelineActivity.CopyProgress;
import java.io.ByteArrayOutputStream;
import java.io.PrintStream;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class ProgressDisplayTest {
  private static final String ERASE = "\r\u001b[K";

  private final ByteArrayOutputStream screen = new ByteArrayOutputStream();
  private final PrintStream err = new PrintStream(screen, true, UTF_8);
  private final List<String> log = new ArrayList<>();

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      textBlock =
          """
          0      | 0        | 0 | 0%, 0 rows, 0 rows/s, ? left
          500000 | 2000000  | 2 | 25%, 500,000 rows, 250,000 rows/s, 6 s left
          1000   | 601000   | 1 | 0%, 1,000 rows, 1,000 rows/s, 10 min left
          1000   | 9001000  | 1 | 0%, 1,000 rows, 1,000 rows/s, 2 h 30 min left
          1000   | 1000     | 1 | 99%, 1,000 rows, 1,000 rows/s, 0 s left
          """)
  void describesTheShareTheRateAndTheTimeLeft(long rows, long total, int seconds, String text) {
    assertThat(
            ProgressDisplay.describe(new CopyProgress(rows, total, 0, Duration.ofSeconds(seconds))))
        .isEqualTo(text);
  }

  @Test
  void theRowsOfAnEarlierSessionCountForTheShareAndNotForTheRate() {
    PipelineActivity activity = new PipelineActivity();
    activity.copyStarted("t");
    activity.copyResumed("t", 620);
    assertThat(ProgressDisplay.describe(activity.copyProgress().orElseThrow())).startsWith("0%");
    activity.addExpectedRows("t", 380);
    activity.addRowsRead("t", 10);
    CopyProgress copy = activity.copyProgress().orElseThrow();

    assertThat(
            ProgressDisplay.describe(
                new CopyProgress(
                    copy.rows(), copy.totalRows(), copy.resumedRows(), Duration.ofSeconds(1))))
        .isEqualTo("63%, 630 rows, 10 rows/s, 37 s left");
  }

  @Test
  void onATerminalTheBarMakesWayForLogLinesAndGoesAtTheEnd() {
    ProgressDisplay display = new ProgressDisplay(err, true, log::add);
    String bar = ERASE + "[#####---------------] 25%, 25 rows, 1 rows/s, 75 s left";

    display.show(after(25));
    display.aboveTheBar().print("A warning\n");
    display.show(after(25));
    display.show(Optional.empty());

    assertThat(screen.toString(UTF_8)).isEqualTo(bar + ERASE + "A warning\n" + bar + ERASE);
    assertThat(log).isEmpty();
  }

  @Test
  void elsewherePlainLinesComeLessAndLessOften() {
    ProgressDisplay display = new ProgressDisplay(err, false, log::add);

    for (int second = 1; second < 100; second++) {
      display.show(after(second));
    }

    assertThat(log).first().isEqualTo("Copying: 2%, 2 rows, 1 rows/s, 98 s left.");
    assertThat(log.stream().map(line -> line.replaceFirst("Copying: (\\d+)%.*", "$1")))
        .containsExactly("2", "4", "8", "16", "32", "62", "92");
    assertThat(screen.size()).isZero();
  }

  private static Optional<CopyProgress> after(int seconds) {
    return Optional.of(new CopyProgress(seconds, 100, 0, Duration.ofSeconds(seconds)));
  }
}
