package dev.firn.query;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.firn.engine.verify.VerifyResult;
import java.util.ArrayList;
import java.util.List;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** A row whose text is over 1 GB fails PostgreSQL's decoder, whichever tables a stream wants. */
class UndecodableLogTest {
  /** A bit takes a byte as text, which makes this the cheapest such value. */
  private static final String HUGE_ROW =
      """
      DO $$ DECLARE bits varbit := B'1'; BEGIN
        FOR i IN 1..30 LOOP bits := bits || bits; END LOOP;
        INSERT INTO huge VALUES (1, bits); INSERT INTO beside VALUES (1, %s);
      END $$;
      """;

  @AfterEach
  void forgetReader() {
    PostgresPipeline.useReader(PostgresPipeline.DEFAULT_READER);
  }

  /** An {@code aclitem} has no binary form, so the server cannot tell which tables were written. */
  @ParameterizedTest
  @CsvSource(
      quoteCharacter = '"',
      value = {"debezium, NULL, false", "direct, NULL, false", "direct, '{=r/postgres}', true"})
  void onlyItsTableIsParked(String reader, String rights, boolean allAreCopied) throws Exception {
    PostgresPipeline.useReader(reader);
    try (PostgresPipeline pipeline = new PostgresPipeline()) {
      pipeline.sql(
          """
          CREATE TABLE huge (id int PRIMARY KEY, bits varbit);
          CREATE TABLE beside (id int PRIMARY KEY, rights aclitem[]); CREATE TABLE other (id int PRIMARY KEY)
          """);
      pipeline.sync();
      pipeline.sql("INSERT INTO other VALUES (1)");
      pipeline.sql(HUGE_ROW.formatted(rights));
      pipeline.sql("INSERT INTO other VALUES (2)");
      if (allAreCopied) {
        assertThatThrownBy(() -> pipeline.engine().verify(false, verdict -> {}))
            .hasMessageContaining("firn sync");
      }

      assertThat(pipeline.engine().sync().parked()).containsOnlyKeys("public.huge");

      assertThat(pipeline.lake().query("SELECT id FROM beside")).containsExactly("1");
      assertThat(pipeline.lake().query("SELECT id FROM other")).containsOnly("1", "2");
      assertThat(pipeline.lake().copies("other")).isEqualTo(allAreCopied ? 2 : 1);
      // The log is not held for the parked table, so nothing meets the transaction again.
      List<VerifyResult> verdicts = new ArrayList<>();
      pipeline.engine().verify(false, verdicts::add);
      assertThat(verdicts)
          .filteredOn(verdict -> verdict.notCompared().isEmpty())
          .extracting(VerifyResult::table)
          .containsOnly("public.beside", "public.other");
      pipeline.sql("UPDATE huge SET bits = B'10'");
      pipeline.sync();
      pipeline.assertEqual("huge");
    }
  }
}
