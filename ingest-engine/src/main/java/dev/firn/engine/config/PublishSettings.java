package dev.firn.engine.config;

import dev.firn.source.config.ConfigNode;
import dev.firn.source.config.SchemaCompatibility;
import dev.firn.source.config.TableRule;
import dev.firn.source.publish.MessageDestination;
import dev.firn.source.publish.MessageDestinationFactory;
import dev.firn.source.table.TableName;
import java.time.Duration;
import java.util.List;
import java.util.ServiceLoader;
import java.util.Set;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.apache.iceberg.catalog.TableIdentifier;

/**
 * The key {@code publish}.
 *
 * @param tables globs on the lake's names
 * @param batchSize how many records may be on their way before the broker must confirm them
 * @param flushInterval how long a commit may wait before it is sent
 * @param budget after how long a sync begins to publish no further commit
 */
public record PublishSettings(
    MessageDestination destination,
    String topicPrefix,
    Set<String> operations,
    List<String> tables,
    int batchSize,
    Duration flushInterval,
    Duration budget) {
  private static final List<String> OPERATIONS =
      List.of("read", "insert", "update", "delete", "truncate");
  private static final int DEFAULT_BATCH_SIZE = 10_000;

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
    MessageDestinationFactory factory =
        ServiceLoader.load(MessageDestinationFactory.class, PublishSettings.class.getClassLoader())
            .findFirst()
            .orElseThrow(
                () -> publish.error("needs Firn's Kafka module, which is not on the class path"));
    return new PublishSettings(
        factory.read(publish),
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
        publish.find("budget").map(ConfigNode::duration).orElse(Duration.ofMinutes(1)));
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
}
