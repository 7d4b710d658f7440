package dev.firn.query;

import static org.assertj.core.api.Assertions.assertThat;

import java.nio.file.Path;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class IntentExampleTest {
  @Test
  void theExampleWritesARowAndTwoIntentsForEachWrite(@TempDir Path folder) throws Exception {
    String brokers = SharedServers.kafka().address();
    try (PostgresTestDatabase database =
        new PostgresTestDatabase(SharedServers.postgres(), "UTF8")) {
      database.execute("CREATE TABLE orders (id bigint PRIMARY KEY, status text)");
      String url =
          "jdbc:postgresql://127.0.0.1:%d/%s?user=postgres"
              .formatted(database.server().port(), database.name());
      Examples.run("IntentExample", folder, brokers, database.name(), url);

      String id = database.value("SELECT id FROM orders WHERE status = 'shipped'");
      assertThat(new TopicReader(database.name()).values())
          .extracting(intent -> intent.get("op").asText() + " " + intent.get("key").get("id"))
          .containsExactly("insert " + id, "insert " + id, "update " + id, "update " + id);
    }
  }
}
