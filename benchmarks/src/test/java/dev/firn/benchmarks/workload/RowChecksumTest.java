package dev.firn.benchmarks.workload;

import static java.util.Arrays.asList;
import static org.assertj.core.api.Assertions.assertThat;

import java.math.BigDecimal;
import java.time.OffsetDateTime;
import java.util.List;
import java.util.UUID;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;

class RowChecksumTest {
  @Test
  void ignoresTheOrderOfRows() {
    assertThat(row(1, "a").plus(row(2, "b")))
        .isEqualTo(new RowChecksum.Builder("t").add(asList(2, "b")).add(asList(1, "a")).build());
  }

  @Test
  void noticesValuesThatChangedOrMoved() {
    assertThat(
            List.of(
                row(1, "a").plus(row(2, "b")),
                row(1, "b").plus(row(2, "a")),
                row("1a", "").plus(row(2, "b")),
                row("1", "a").plus(row(2, "b")),
                row("1a", null).plus(row(2, "b")),
                row("1a", "null").plus(row(2, "b")),
                row(1, "a").plus(new RowChecksum.Builder("other").add(asList(2, "b")).build())))
        .doesNotHaveDuplicates();
  }

  @Test
  void noticesTheLeastChangeInEachType() {
    OffsetDateTime time = OffsetDateTime.parse("2025-01-01T00:00:00Z");
    assertThat(
            Stream.of(
                    time,
                    time.plusNanos(1000),
                    new BigDecimal("1.00"),
                    new BigDecimal("1.01"),
                    new BigDecimal("10.0"),
                    new UUID(0, 0),
                    new UUID(0, 1),
                    true,
                    false)
                .map(value -> row(1, value)))
        .doesNotHaveDuplicates();
  }

  private static RowChecksum row(Object first, Object second) {
    return new RowChecksum.Builder("t").add(asList(first, second)).build();
  }
}
