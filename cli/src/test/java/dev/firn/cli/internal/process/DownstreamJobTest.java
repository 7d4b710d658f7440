package dev.firn.cli.internal.process;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.nio.file.Files;
import java.nio.file.Path;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class DownstreamJobTest {
  @TempDir Path folder;

  @Test
  void aJobThatStopsReadingHasNotSucceeded() {
    try (DownstreamJob job = DownstreamJob.start("exit 0")) {
      job.input().append("row\n".repeat(1 << 20));

      assertThatThrownBy(job::finish).hasMessageContaining("before it had read every change");
    }
  }

  @Test
  void aJobNeverSeesTheEndOfAnInputThatWasCutShort() throws Exception {
    Path started = folder.resolve("started");
    Path stored = folder.resolve("stored");
    DownstreamJob job =
        DownstreamJob.start(
            "read row; touch '%s'; cat > /dev/null; touch '%s'".formatted(started, stored));
    job.input().append("row\n").flush();
    while (!Files.exists(started)) {
      Thread.sleep(10);
    }

    job.close();

    assertThatThrownBy(job::finish).hasMessageContaining("exited with");
    assertThat(stored).doesNotExist();
  }
}
