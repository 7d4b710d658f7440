package dev.firn.benchmarks;

import static dev.firn.benchmarks.Digest.EMPTY;
import static java.util.Arrays.asList;
import static org.assertj.core.api.Assertions.assertThat;

import java.util.List;
import org.junit.jupiter.api.Test;

class DigestTest {
  @Test
  void ignoresTheOrderOfRows() {
    assertThat(EMPTY.plus(asList(1, "a")).plus(asList(2, "b")))
        .isEqualTo(EMPTY.plus(asList(2, "b")).plus(asList(1, "a")));
  }

  @Test
  void noticesValuesThatChangedOrMoved() {
    assertThat(
            List.of(
                EMPTY.plus(asList(1, "a")).plus(asList(2, "b")),
                EMPTY.plus(asList(1, "b")).plus(asList(2, "a")),
                EMPTY.plus(asList("1a", "")).plus(asList(2, "b")),
                EMPTY.plus(asList("1a", null)).plus(asList(2, "b")),
                EMPTY.plus(asList("1a", "null")).plus(asList(2, "b"))))
        .doesNotHaveDuplicates();
  }
}
