package dev.firn.query;

import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.params.Parameter;
import org.junit.jupiter.params.ParameterizedClass;
import org.junit.jupiter.params.provider.ValueSource;

/** Runs a class's tests with each reader of the log. */
@ParameterizedClass(name = "reader: {0}")
@ValueSource(strings = {"debezium", "direct"})
abstract class OnBothReaders {
  @Parameter String reader;

  @BeforeEach
  void chooseReader() {
    PostgresPipeline.useReader(reader);
  }

  @AfterEach
  void forgetReader() {
    PostgresPipeline.useReader(PostgresPipeline.DEFAULT_READER);
  }
}
