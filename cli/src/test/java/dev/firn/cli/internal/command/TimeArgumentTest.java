package dev.firn.cli.internal.command;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.firn.catalog.FirnException;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

class TimeArgumentTest {
  @ParameterizedTest
  @ValueSource(
      strings = {
        "2026-01-31T00:00:00Z",
        "2026-01-31t00:00z",
        "2026-01-31Z",
        "2026-01-31 UTC",
        "2026-01-31T00:00:00+00:00",
        "2026-01-31 00:00:00.000000+00:00",
        "20260131T000000+0000",
        "2026-01-31 01:00:00+01",
        "2026-01-30 19:00:00 -0500",
        "2026-01-31 00:00:00.000 UTC",
        "2026-01-31 05:45 Asia/Kathmandu",
        "2026-01-31 Europe/London",
        "2026-01-31T01:00+01:00[Europe/Berlin]",
        " 2026-01-31T00:00:00Z\n"
      })
  void readsWhatPeopleAndProgramsPrint(String text) {
    assertThat(TimeArgument.parse("--until", text)).isEqualTo("2026-01-31T00:00:00Z");
  }

  @Test
  void keepsTheFraction() {
    assertThat(TimeArgument.parse("--until", "2026-01-31 00:00:00.05Z"))
        .isEqualTo("2026-01-31T00:00:00.050Z");
  }

  @ParameterizedTest
  @CsvSource({
    "2026-01-31, Write 2026-01-31T00:00Z for UTC",
    "2026-01-31 12:30:05, Write 2026-01-31T12:30:05Z for UTC",
    "2026-01-31 12:00 CST, may stand for several",
    "2026-10-25 02:30 Europe/Berlin, show twice",
    "2026-03-29 02:30 Europe/Berlin, skip",
    "2026-02-30T00:00Z, no real time",
    "2026-01-31 12:00 Europe/Nowhere, no real time",
    "2026-01-31-12:00, takes now",
    "01/02/2026 12:00Z, takes now",
    "1769817600, takes now",
    "yesterday, takes now",
    "'', takes now"
  })
  void refusesWhatIsNotOneMoment(String text, String advice) {
    assertThatThrownBy(() -> TimeArgument.parse("--until", text))
        .isInstanceOf(FirnException.BadSettings.class)
        .hasMessageContainingAll("--until", advice);
  }
}
