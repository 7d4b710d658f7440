package dev.firn.engine.config;

import static org.assertj.core.api.Assertions.assertThat;

import dev.firn.events.EventSettings;
import java.io.IOException;
import java.nio.file.Path;
import java.util.Map;
import java.util.Objects;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class EventSettingsTest {
  private static final String FILES = "type: files, path: in, format: debezium-json";
  private static final String KAFKA = "type: kafka, brokers: 'k:9092', format: graph-cdc";

  @TempDir private Path folder;

  @ParameterizedTest
  @CsvSource(
      delimiter = ';',
      quoteCharacter = '`',
      textBlock =
          """
          type: files, path: in; ; needs a value for the key format
          type: files, path: in, format: debezium; ; Did you mean "debezium-json"
          FILES, table: orders; ; source.table must be schema.table
          FILES, lookup: {url: x}; ; goes only with format: intent
          type: files, path: in, format: intent, lookup: {url: 'db:secret@host'}; ; must look like postgresql://
          type: files, path: in, format: intent, lookup: {url: 'mysql://h'}; mode: append; cannot go with intents
          KAFKA, topics: 'a(b'; ; neither a name nor a regular expression
          KAFKA, topics: a, properties: {isolation.level: read_uncommitted}; ; isolation.level is refused
          FILES; key: [a, a]; each once
          FILES; version-window: 1d; needs version-column
          FILES; version-column: v, mode: append; cannot go with mode: append
          FILES; version-column: v, columns: {v: {mask: sha256}}; cannot be excluded or masked
          FILES; columns: {v: {type: int, from: millis}}; goes only with a decimal, a time or a timestamp
          type: postgres, url: 'postgresql://h/d'; key: id; are for events from Kafka or files
          """)
  void refuses(String source, String rule, String complaint) {
    assertThat(new PipelineText(folder, Map.of()).complaint(file(source, rule)))
        .contains(complaint)
        .doesNotContain("secret");
  }

  @Test
  void printsNoSecret() throws IOException {
    String source =
        "type: kafka, brokers: 'k:9092', topics: 'a, b', properties: {ssl.key.password: secret},"
            + " format: intent, lookup: {url: 'postgres://u:secret@h:1/d?sslpassword=secret'}";
    EventSettings settings =
        (EventSettings) new PipelineText(folder, Map.of()).load(file(source, null)).source();
    assertThat(settings).hasToString("k:9092/a,b");
    assertThat(settings.lookup().orElseThrow()).hasToString("h:1/d");
  }

  @Test
  void anEmptyPasswordLeavesThatOfTheLookupsUrl() throws IOException {
    String source =
        "type: files, path: in, format: intent, lookup: {url: 'postgres://u:p@h/d', password:"
            + " '${UNSET:-}'}";
    EventSettings settings =
        (EventSettings) new PipelineText(folder, Map.of()).load(file(source, null)).source();
    assertThat(settings.lookup().orElseThrow().driver()).containsEntry("password", "p");
  }

  private static String file(String source, String rule) {
    return "name: a\nlake: {path: lake}\nsource: {%s}\ntables: [{match: a.b, %s}]"
        .formatted(
            source.replace("FILES", FILES).replace("KAFKA", KAFKA), Objects.toString(rule, ""));
  }
}
