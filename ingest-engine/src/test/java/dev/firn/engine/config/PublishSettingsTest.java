package dev.firn.engine.config;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.firn.catalog.FirnException;
import java.io.IOException;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class PublishSettingsTest {
  @Test
  void everyDefault() {
    PublishSettings settings = read("brokers: [a:1, '[::1]:2']");

    assertThat(settings.destination())
        .hasToString("a:1,[::1]:2")
        .isEqualTo(read("brokers: 'a:1,[::1]:2', properties: {}").destination());
    assertThat(settings)
        .isEqualTo(
            new PublishSettings(
                settings.destination(),
                "shop",
                Set.of("read", "insert", "update", "delete", "truncate"),
                List.of("*"),
                10_000,
                Duration.ofSeconds(1),
                Duration.ofMinutes(1)));
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      quoteCharacter = '`',
      textBlock =
          """
          tables: [a]                                  | needs a value for the key brokers
          brokers: 'user:sesame@a:1'                   | must be one or more of host:port
          brokers: a:1, operations: [upsert]           | cannot be "upsert"
          brokers: a:1, operations: []                 | needs at least one entry
          brokers: a:1, topic-prefix: a b              | starts a topic's name
          brokers: a:1, batch-size: 0                  | must be a whole number
          brokers: a:1, properties: {acks: 0}               | publish.properties.acks cannot be set
          brokers: a:1, properties: {linger.ms: soon}       | linger.ms
          """)
  void aMistakeNamesItsLine(String keys, String complaint) {
    assertThatThrownBy(() -> read(keys))
        .isInstanceOf(FirnException.BadSettings.class)
        .hasMessageContainingAll("line 4", complaint)
        .hasMessageNotContaining("sesame");
  }

  @Test
  void secretsAreNotPrinted() {
    PublishSettings settings = read("brokers: a:1, properties: {ssl.key.password: sesame}");
    assertThat(settings.toString()).doesNotContain("sesame");
    assertThat(
            settings.destination()
                + " "
                + settings.destination().describe(new IOException("sesame is wrong")))
        .isEqualTo("a:1 *** is wrong");
  }

  private static PublishSettings read(String keys) {
    String text =
        """
        name: shop
        source: {type: postgres, url: "postgresql://app@127.0.0.1/shop"}
        lake: {path: lake}
        publish: {%s}
        """
            .formatted(keys);
    return PipelineFile.parse(text, Path.of("firn.yaml"), Map.of()).publish().orElseThrow();
  }
}
