package dev.firn.servers;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.util.Map;
import java.util.OptionalInt;
import java.util.Properties;
import org.junit.jupiter.api.Test;

class PostgresVersionTest {
  @Test
  void thePropertyWinsOverTheEnvironment() {
    assertThat(requested("18", "14")).hasValue(18);
    assertThat(requested("", "14")).hasValue(14);
    assertThat(requested("", "")).isEmpty();
  }

  @Test
  void refusesWhatIsNotAMajorVersion() {
    assertThatThrownBy(() -> requested("", "16.2"))
        .hasMessage("FIRN_POSTGRES_VERSION must be a major version such as 18, but is '16.2'.");
  }

  private static OptionalInt requested(String property, String variable) {
    var properties = new Properties();
    properties.setProperty("firn.postgres.version", property);
    return PostgresVersion.requested(properties, Map.of("FIRN_POSTGRES_VERSION", variable));
  }
}
