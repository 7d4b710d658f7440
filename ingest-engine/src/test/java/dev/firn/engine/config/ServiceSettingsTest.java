package dev.firn.engine.config;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.firn.catalog.FirnException;
import java.nio.file.Path;
import java.time.Instant;
import java.util.Map;
import java.util.Optional;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class ServiceSettingsTest {
  private static final String MINIMAL =
      "name: a\nsource: {type: postgres, url: 'postgres://db/a'}\nlake: {path: lake}\n";

  @ParameterizedTest
  @CsvSource({
    "*/5 * * * *, 12:00:00, 12:00:03, 12:05:00",
    "*/5 * * * *, 12:00:00, 12:17:30, 12:20:00",
    "*/5 * * * *, 12:05:00, 12:05:00.900, 12:10:00",
    "30 14 * * *, 12:00:00, 12:00:03, 14:30:00",
    "5m, 12:01:10, 12:01:20, 12:06:10",
    "5 min, 12:01:10, 12:17:30, 12:17:30"
  })
  void aScheduleSkipsTheTimesThatPassedDuringASync(
      String schedule, String lastStart, String now, String next) {
    assertThat(
            load("schedule: '" + schedule + "'")
                .schedule()
                .orElseThrow()
                .next(at(now), Optional.of(at(lastStart))))
        .isEqualTo(at(next));
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      quoteCharacter = '"',
      value = {
        "schedule: hourly | five cron fields",
        "schedule: '61 * * * *' | five cron fields",
        "schedule: '0 0 30 2 *' | that come true",
        "http: {host: 0.0.0.0} | Set http.token",
        "http: {host: 127.0.0.1.example.com} | Set http.token",
        "http: {host: 0.0.0.0, token: '${UNSET:-}'} | must not be empty",
        "http: {token: } | must be a single value",
        "http: {port: 0} | from 1 to 65535",
        "tables: | has no rule"
      })
  void aMistakeIsNamed(String line, String complaint) {
    assertThatThrownBy(() -> load(line))
        .isInstanceOf(FirnException.BadSettings.class)
        .hasMessageContainingAll("line 4", complaint);
  }

  @Test
  void anAddressHasNoToken() {
    assertThat(load("http: {host: '::', port: 80, token: secret}").http().orElseThrow())
        .hasToString("http://127.0.0.1:80");
    assertThat(load("http: {host: '::1'}").http().orElseThrow()).hasToString("http://[::1]:8181");
  }

  private static ServiceSettings load(String line) {
    return PipelineFile.parse(MINIMAL + line, Path.of("firn.yaml"), Map.of()).service();
  }

  private static Instant at(String time) {
    return Instant.parse("2026-03-01T" + time + "Z");
  }
}
