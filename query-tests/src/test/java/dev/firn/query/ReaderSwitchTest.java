package dev.firn.query;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.List;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;

class ReaderSwitchTest {
  @AutoClose private final Pipeline pipeline = new Pipeline();

  @AfterEach
  void forgetReader() {
    Pipeline.readWith(Pipeline.USUAL_READER);
  }

  @Test
  void eachReaderGoesOnWhereTheOtherStopped() {
    Ledger.synced(pipeline);
    try (Load load = new Load(pipeline, Ledger.TRANSFER)) {
      for (String reader : List.of("debezium", "direct", "debezium", "direct")) {
        Pipeline.readWith(reader);
        pipeline.sql(Ledger.TRANSFER);
        assertThat(pipeline.sync().changes()).isPositive();
        assertThat(Ledger.acknowledged(pipeline)).isEqualTo(Ledger.checkpoint(pipeline));
      }
    }
    pipeline.step("SELECT");
    assertThat(pipeline.lake().copies("entries")).isOne();
  }
}
