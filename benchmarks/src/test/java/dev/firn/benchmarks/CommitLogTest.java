package dev.firn.benchmarks;

import static org.assertj.core.api.Assertions.assertThat;

import dev.firn.benchmarks.contenders.RunningService;
import java.util.List;
import org.junit.jupiter.api.Test;

class CommitLogTest {
  @Test
  void readsEachLineOnce() {
    List<RunningService.Line> lines =
        List.of(
            line(100, "INFO Committed 1,000 changes to 1 of 1 tables at 0/1A2B3C in 35 ms."),
            line(120, "INFO Compacted public.orders: 12 files into 1, 1,234,567 bytes written."),
            line(130, "WARN The catalog refused a commit."),
            line(140, "INFO Retrying in 1 s."),
            line(2100, "INFO Committed 1,000 changes to 1 of 1 tables at 0/1A2B4C in 1,035 ms."));
    CommitLog log = new CommitLog();
    log.catchUp(lines.subList(0, 2));
    log.catchUp(lines);

    assertThat(log.changes()).isEqualTo(2000);
    assertThat(log.durations(0, 2).mean()).isEqualTo(535);
    assertThat(log.gaps(1, 1).mean()).isEqualTo(2000);
    assertThat(log.compactedBytes()).isEqualTo(1_234_567);
    assertThat(log.failures()).hasSize(2);
  }

  private static RunningService.Line line(long milliseconds, String text) {
    return new RunningService.Line(milliseconds * 1_000_000, text);
  }
}
