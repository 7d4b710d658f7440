package dev.firn.engine.config;

import dev.firn.kafka.KafkaClientSettings;
import dev.firn.source.config.ConfigNode;
import dev.firn.source.config.SchemaCompatibility;
import dev.firn.source.config.TableRule;
import dev.firn.source.table.TableName;
import java.time.Duration;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.apache.iceberg.catalog.TableIdentifier;
import org.apache.kafka.clients.producer.ProducerConfig;
import org.apache.kafka.common.config.ConfigException;

/**
 * The key {@code publish}.
 *
 * @param tables globs on the lake's names
 * @param batchSize how many records may be on their way before the broker must confirm them
 * @param flushInterval how long a commit may wait before it is sent
 * @param budget after how long a sync begins to publish no further commit
 * @param client further properties of Kafka's producer, which may hold secrets
 */
public record PublishSettings(
    String brokers,
    String topicPrefix,
    Set<String> operations,
    List<String> tables,
    int batchSize,
    Duration flushInterval,
    Duration budget,
    Map<String, String> client) {
  private static final List<String> OPERATIONS =
      List.of("read", "insert", "update", "delete", "truncate");
  private static final int DEFAULT_BATCH_SIZE = 10_000;

  /** What delivery and order rest on. */
  private static final Map<String, String> FIXED =
      Map.of(
          "acks", "all",
          "enable.idempotence", "true",
          "partitioner.ignore.keys", "false",
          "key.serializer", "org.apache.kafka.common.serialization.StringSerializer",
          "value.serializer", "org.apache.kafka.common.serialization.StringSerializer");

  private static final Map<String, String> DEFAULTS =
      Map.of(
          "client.id",
          "firn-publish",
          "enable.metrics.push",
          "false",
          "batch.size",
          "131072",
          "max.block.ms",
          "10000",
          "request.timeout.ms",
          "20000",
          "delivery.timeout.ms",
          "30000");

  static PublishSettings read(ConfigNode publish, String pipeline) {
    publish.allowKeys(
        "brokers",
        "topic-prefix",
        "operations",
        "tables",
        "batch-size",
        "flush-interval",
        "budget",
        "properties");
    PublishSettings settings =
        new PublishSettings(
            KafkaClientSettings.brokers(publish.require("brokers")),
            publish.find("topic-prefix").map(PublishSettings::prefix).orElse(pipeline),
            publish
                .find("operations")
                .map(list -> oneOrMore(list).map(op -> op.oneOf(OPERATIONS.toArray(String[]::new))))
                .orElse(OPERATIONS.stream())
                .collect(Collectors.toUnmodifiableSet()),
            publish
                .find("tables")
                .map(list -> oneOrMore(list).map(ConfigNode::text).toList())
                .orElse(List.of("*")),
            publish
                .find("batch-size")
                .map(size -> (int) size.number(1, Integer.MAX_VALUE))
                .orElse(DEFAULT_BATCH_SIZE),
            publish.find("flush-interval").map(ConfigNode::duration).orElse(Duration.ofSeconds(1)),
            publish.find("budget").map(ConfigNode::duration).orElse(Duration.ofMinutes(1)),
            publish.find("properties").map(PublishSettings::client).orElse(Map.of()));
    try {
      ProducerConfig.configDef().parse(settings.producer());
    } catch (ConfigException e) {
      throw publish
          .require("properties")
          .error("is refused by Kafka's client: " + settings.describe(e));
    }
    return settings;
  }

  public Map<String, Object> producer() {
    Map<String, Object> properties = new HashMap<>(DEFAULTS);
    properties.putAll(client);
    properties.putAll(FIXED);
    properties.put("bootstrap.servers", brokers);
    return properties;
  }

  public boolean includes(TableIdentifier table) {
    return tables.stream().anyMatch(glob -> matches(glob, table));
  }

  public static boolean matches(String glob, TableIdentifier table) {
    return TableRule.plain(glob, null, SchemaCompatibility.NONE, "")
        .matches(new TableName(table.namespace().toString(), table.name()));
  }

  public String topic(TableIdentifier table) {
    return topicPrefix + "." + table.toString().replaceAll("[^A-Za-z0-9._-]", "_");
  }

  /** A failure in words, without the secrets that the client may have quoted. */
  public String describe(Throwable failure) {
    return KafkaClientSettings.describe(failure, client);
  }

  @Override
  public String toString() {
    return brokers;
  }

  private static Stream<ConfigNode> oneOrMore(ConfigNode node) {
    List<ConfigNode> all = node.value() instanceof List<?> ? node.elements() : List.of(node);
    if (all.isEmpty()) {
      throw node.error("needs at least one entry");
    }
    return all.stream();
  }

  private static String prefix(ConfigNode node) {
    if (!node.text().matches("[A-Za-z0-9._-]{1,100}")) {
      throw node.error("starts a topic's name, so it takes up to 100 letters, digits, ., _ and -");
    }
    return node.text();
  }

  private static Map<String, String> client(ConfigNode node) {
    Map<String, String> client = new HashMap<>();
    node.entries()
        .forEach(
            (name, value) -> {
              if (name.equals("bootstrap.servers")) {
                throw value.error("is set by publish.brokers");
              }
              if (name.equals("transactional.id")
                  || !FIXED.getOrDefault(name, value.text()).equals(value.text())) {
                throw value.error("cannot be set: records could be lost, or change their order");
              }
              client.put(name, value.text());
            });
    return Map.copyOf(client);
  }
}
