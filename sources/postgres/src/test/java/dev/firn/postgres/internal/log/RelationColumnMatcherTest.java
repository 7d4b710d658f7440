package dev.firn.postgres.internal.log;

import static org.assertj.core.api.Assertions.assertThat;

import dev.firn.postgres.internal.catalog.PostgresFingerprint;
import dev.firn.postgres.internal.catalog.SampleFingerprints;
import java.util.Arrays;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class RelationColumnMatcherTest {
  @ParameterizedTest(name = "{0}")
  @CsvSource(
      delimiter = '|',
      textBlock =
          """
          unchanged                 | id a b   | id a b     | id a b   | [1, 2, 3]
          names swapped             | id a b   | id b a     | id a b   | [1, 2, 3]
          under a passing name      | id a b   | id a b     | id x b   | [1, 2, 3]
          before an addition        | id a     | id a b c   | id a b   | [1, 2, 3]
          before a drop             | id a b   | id - b     | id a b   | [1, 2, 3]
          after a drop              | id a b   | id - b     | id b     | [1, 3]
          between two drops         | id a b c | id - - c   | id b c   | [1, 3, 4]
          dropped long ago          | id - b   | id - b     | id b     | [1, 3]
          added and dropped again   | id       | id - b     | id x b   | [1, 2, 3]
          the untouched name wins   | id a b c | id - - c b a | id c b a | [1, 4, 5, 6]
          too few for the survivors | id a b   | id a b     | id a     | none
          more than it ever had     | id a     | id a b     | id a b c | none
          """)
  void findsTheNumbersOfTheLoggedColumns(
      String history, String old, String now, String logged, String numbers) {
    assertThat(align(SampleFingerprints.of(old), SampleFingerprints.of(now), logged))
        .isEqualTo(numbers);
  }

  @Test
  void generatedColumnsAreNotInTheLog() {
    PostgresFingerprint print =
        SampleFingerprints.with(
            SampleFingerprints.of("id a b"),
            new PostgresFingerprint.Column(2, "a", SampleFingerprints.INT4, "1", true, "x"));
    assertThat(align(print, print, "id b")).isEqualTo("[1, 3]");
  }

  private static String align(PostgresFingerprint old, PostgresFingerprint now, String logged) {
    return RelationColumnMatcher.match(old, now, List.of(logged.split(" ")))
        .map(Arrays::toString)
        .orElse("none");
  }
}
