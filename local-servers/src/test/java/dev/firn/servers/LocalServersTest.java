package dev.firn.servers;

import static org.assertj.core.api.Assertions.assertThat;

import com.mongodb.client.MongoClient;
import dev.firn.servers.process.Folders;
import java.io.IOException;
import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse.BodyHandlers;
import java.nio.file.Files;
import java.nio.file.NoSuchFileException;
import java.nio.file.Path;
import java.sql.Connection;
import java.sql.ResultSet;
import java.sql.Statement;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.stream.IntStream;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.StringDeserializer;
import org.apache.kafka.common.serialization.StringSerializer;
import org.bson.Document;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

@Tag("server")
class LocalServersTest {
  @ParameterizedTest
  @EnumSource
  void mySqlLogsRowsAndKeepsThemOverARestart(LocalMySql.Flavor flavor) throws Exception {
    try (LocalMySql server = LocalMySql.start(flavor)) {
      server.createDatabase("a `b");
      try (Connection connection = server.connect("a `b");
          Statement statement = connection.createStatement()) {
        statement.execute("CREATE TABLE t (v text); INSERT INTO t VALUES ('é')");
      }
      server.restart();
      try (Connection connection = server.connect("a `b");
          Statement statement = connection.createStatement();
          ResultSet row =
              statement.executeQuery(
                  "SELECT concat_ws(' ', v, @@log_bin + 0, @@binlog_format), version() FROM t")) {
        assertThat(row.next()).isTrue();
        assertThat(row.getString(1)).isEqualTo("é 1 ROW");
        assertThat(row.getString(2).contains("MariaDB"))
            .isEqualTo(flavor == LocalMySql.Flavor.MARIADB);
      }
      assertListensOnlyOnLoopback();
    }
  }

  @Test
  void mongoHasChangeStreams() throws Exception {
    try (LocalMongo server = LocalMongo.builder().smallOplog().start();
        MongoClient client = server.connect()) {
      var collection = client.getDatabase("shop").getCollection("orders");
      try (var changes = collection.watch().cursor()) {
        collection.insertOne(new Document("_id", 7));
        assertThat(changes.next().getFullDocument()).isEqualTo(new Document("_id", 7));
      }
      assertListensOnlyOnLoopback();
    }
  }

  @Test
  void s3RefusesRequestsWithoutItsKeys() throws Exception {
    try (LocalS3 server = LocalS3.start()) {
      server.createBucket("lake");
      var put =
          HttpRequest.newBuilder(URI.create(server.endpoint() + "/lake/a"))
              .PUT(HttpRequest.BodyPublishers.ofString("a"))
              .build();
      assertThat(HttpClient.newHttpClient().send(put, BodyHandlers.ofString()).body())
          .contains("AccessDenied");
      assertListensOnlyOnLoopback();
    }
  }

  @Test
  void kafkaKeepsRecords() throws Exception {
    try (LocalKafka server = LocalKafka.start()) {
      Map<String, Object> settings = Map.of("bootstrap.servers", server.address());
      // With no second try, a topic must take records as soon as it is created.
      Map<String, Object> once = Map.of("bootstrap.servers", server.address(), "retries", 0);
      try (var producer =
          new KafkaProducer<>(once, new StringSerializer(), new StringSerializer())) {
        for (String topic : List.of("r", "s", "t")) {
          server.createTopic(topic, 30);
          IntStream.range(0, 30)
              .mapToObj(
                  partition -> producer.send(new ProducerRecord<>(topic, partition, "k", "v")))
              .toList()
              .forEach(sent -> assertThat(sent).succeedsWithin(Duration.ofMinutes(1)));
        }
      }
      try (var consumer =
          new KafkaConsumer<>(settings, new StringDeserializer(), new StringDeserializer())) {
        consumer.assign(List.of(new TopicPartition("t", 1)));
        consumer.seekToBeginning(List.of());
        assertThat(consumer.poll(Duration.ofMinutes(1)))
            .extracting(r -> r.value())
            .containsExactly("v");
      }
      assertListensOnlyOnLoopback();
    }
  }

  /** Reads the listening sockets of this JVM's children from Linux's /proc. */
  private static void assertListensOnlyOnLoopback() throws IOException {
    // Containers are no children.
    if (!Files.exists(Path.of("/proc/net/tcp"))
        || ProcessHandle.current().children().findAny().isEmpty()) {
      return;
    }
    Set<String> open = new HashSet<>();
    for (ProcessHandle child : ProcessHandle.current().descendants().toList()) {
      for (Path descriptor : Folders.in(Path.of("/proc/" + child.pid() + "/fd"), "").toList()) {
        try {
          open.add(Files.readSymbolicLink(descriptor).toString());
        } catch (NoSuchFileException closedMeanwhile) {
          // Then it listens to nothing.
        }
      }
    }
    List<String> addresses = new ArrayList<>();
    for (Path table : Folders.in(Path.of("/proc/net"), "tcp").toList()) {
      for (String line : Files.readAllLines(table)) {
        String[] columns = line.strip().split(" +");
        if (columns[3].equals("0A") && open.contains("socket:[" + columns[9] + "]")) {
          addresses.add(columns[1]);
        }
      }
    }
    assertThat(addresses).isNotEmpty().allMatch(address -> address.contains("0100007F:"));
  }
}
