package dev.firn.query;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.List;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;

class ReaderSwitchTest {
  @AutoClose private final PostgresPipeline pipeline = new PostgresPipeline();

  @AfterEach
  void forgetReader() {
    PostgresPipeline.useReader(PostgresPipeline.DEFAULT_READER);
  }

  @Test
  void eachReaderGoesOnWhereTheOtherStopped() {
    TransferWorkload.createAndSync(pipeline);
    try (BackgroundLoad load = new BackgroundLoad(pipeline, TransferWorkload.TRANSFER)) {
      for (String reader : List.of("debezium", "direct", "debezium", "direct")) {
        PostgresPipeline.useReader(reader);
        pipeline.sql(TransferWorkload.TRANSFER);
        assertThat(pipeline.sync().changes()).isPositive();
        assertThat(TransferWorkload.confirmedPosition(pipeline))
            .isEqualTo(TransferWorkload.checkpoint(pipeline));
      }
    }
    pipeline.step("SELECT");
    assertThat(pipeline.lake().copies("entries")).isOne();
  }
}
