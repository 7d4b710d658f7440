package dev.firn.flink;

import static org.assertj.core.api.Assertions.assertThat;

import dev.firn.catalog.Lake;
import dev.firn.feed.TableRows;
import dev.firn.servers.LocalKafka;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.time.Instant;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import org.apache.iceberg.catalog.TableIdentifier;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.serialization.StringSerializer;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/**
 * Runs the job jar as {@code flink run} does: with only Flink's own jars beside it, and in one
 * class loader to plan the job and another to run it.
 */
class JobJarIT {
  private static final TableIdentifier ORDERS = TableIdentifier.of("public", "orders");
  private static final Duration LIMIT = Duration.ofMinutes(3);

  private static final String FLINK =
      """
      rest.address: 127.0.0.1
      rest.bind-address: 127.0.0.1
      rest.bind-port: 0
      jobmanager.rpc.address: 127.0.0.1
      jobmanager.bind-host: 127.0.0.1
      taskmanager.host: 127.0.0.1
      taskmanager.bind-host: 127.0.0.1
      execution.target: local
      restart-strategy.type: none
      """;

  private static final String PIPELINE =
      """
      name: shop
      source: {type: kafka, brokers: "%s", topics: orders, format: debezium-json}
      lake: {path: lake}
      cache-dir: cache
      commit: {interval: 1s}
      tables: [{match: public.orders, partition-by: ["bucket(2, id)"]}]
      """;

  @TempDir Path folder;

  @Test
  void runsAPipelineFileWithOnlyFlinkBesideIt() throws Exception {
    try (LocalKafka kafka = LocalKafka.start();
        KafkaProducer<String, String> producer =
            new KafkaProducer<>(
                Map.<String, Object>of("bootstrap.servers", kafka.address()),
                new StringSerializer(),
                new StringSerializer());
        Lake lake = Lake.embedded(folder.resolve("lake"))) {
      kafka.createTopic("orders", 1);
      Files.writeString(folder.resolve("firn.yaml"), PIPELINE.formatted(kafka.address()));
      Process flink = flinkRun();
      try {
        producer.send(event("c", 1, "new"));
        producer.send(event("c", 2, "new"));
        producer.send(event("c", 3, "new"));
        awaitRows(flink, lake, "[1, new]", "[2, new]", "[3, new]");

        producer.send(event("u", 1, "paid"));
        producer.send(event("d", 2, "new"));
        awaitRows(flink, lake, "[1, paid]", "[3, new]");
      } finally {
        flink.destroyForcibly().waitFor();
      }
    }
  }

  @ParameterizedTest
  @ValueSource(strings = {"mongodb", "mysql"})
  void refusesADatabaseThoughItLacksTheDriver(String type) throws Exception {
    Files.writeString(
        folder.resolve("firn.yaml"),
        "{name: shop, lake: {path: lake}, source: {type: %s, url: '%<s://app@127.0.0.1:1/shop'}}"
            .formatted(type));

    assertThat(flinkRun().waitFor()).isNotZero();
    assertThat(folder.resolve("flink.out")).content().contains("whose source is type: kafka");
    assertThat(folder.resolve("lake")).doesNotExist();
  }

  @Test
  void namesTheTypeThatAMistypedOneMeant() throws Exception {
    Files.writeString(
        folder.resolve("firn.yaml"), "{name: shop, lake: {path: lake}, source: {type: kafak}}");

    assertThat(flinkRun().waitFor()).isNotZero();
    assertThat(folder.resolve("flink.out")).content().contains("Did you mean \"kafka\"?");
  }

  private Process flinkRun() throws IOException {
    Files.writeString(folder.resolve("config.yaml"), FLINK);
    ProcessBuilder command =
        new ProcessBuilder(
                Path.of(System.getProperty("java.home"), "bin", "java").toString(),
                "-XX:TieredStopAtLevel=1",
                "-XX:+UseSerialGC",
                // Flink's config.yaml has these, among others.
                "--add-opens=java.base/java.nio=ALL-UNNAMED",
                "--add-opens=java.base/java.util=ALL-UNNAMED",
                "-Djava.io.tmpdir=" + folder,
                "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn",
                "-cp",
                System.getProperty("flink.lib") + "/*",
                "org.apache.flink.client.cli.CliFrontend",
                "run",
                System.getProperty("job.jar"),
                "firn.yaml")
            .directory(folder.toFile())
            .redirectErrorStream(true)
            .redirectOutput(folder.resolve("flink.out").toFile());
    command.environment().put("FLINK_CONF_DIR", folder.toString());
    return command.start();
  }

  private static ProducerRecord<String, String> event(String op, int id, String status) {
    return new ProducerRecord<>(
        "orders",
        "{\"id\":" + id + "}",
        """
        {"op":"%s","%s":{"id":%s,"status":"%s"},"source":{"schema":"public","table":"orders"}}
        """
            .formatted(op, op.equals("d") ? "before" : "after", id, status));
  }

  private void awaitRows(Process flink, Lake lake, String... expected) throws Exception {
    Instant end = Instant.now().plus(LIMIT);
    while (!rows(lake).equals(List.of(expected))
        && flink.isAlive()
        && Instant.now().isBefore(end)) {
      Thread.sleep(200);
    }
    assertThat(rows(lake))
        .as("Flink said: %s", Files.readString(folder.resolve("flink.out")))
        .containsExactly(expected);
  }

  private static List<String> rows(Lake lake) {
    List<String> rows = new ArrayList<>();
    if (lake.catalog().tableExists(ORDERS)) {
      TableRows.current(lake.catalog().loadTable(ORDERS))
          .forEachRow(row -> rows.add(row.toString()));
    }
    return rows.stream().sorted().toList();
  }
}
