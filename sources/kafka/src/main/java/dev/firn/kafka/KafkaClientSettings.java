package dev.firn.kafka;

import dev.firn.catalog.failure.Failures;
import dev.firn.source.config.ConfigNode;
import java.util.List;
import java.util.Map;
import java.util.regex.Pattern;
import java.util.stream.Stream;

/** What the settings of a Kafka source and of publishing have in common. */
public final class KafkaClientSettings {
  private static final Pattern BROKER = Pattern.compile("(\\[[0-9a-fA-F:.]+]|[\\w.-]+):\\d{1,5}");
  private static final Pattern SECRET =
      Pattern.compile(".*(password|secret|token|jaas|keystore\\.key|credential).*");

  private KafkaClientSettings() {}

  /** The value of {@code bootstrap.servers}. */
  public static String brokers(ConfigNode brokers) {
    List<String> addresses = names(brokers);
    if (!addresses.stream().allMatch(BROKER.asMatchPredicate())) {
      throw brokers.error("must be one or more of host:port");
    }
    return String.join(",", addresses);
  }

  /** A list, or one value with commas. */
  public static List<String> names(ConfigNode node) {
    List<String> names =
        (node.value() instanceof String text
                ? Stream.of(text.split(",", -1))
                : node.elements().stream().map(ConfigNode::text))
            .map(String::strip)
            .toList();
    if (names.isEmpty()) {
      throw node.error("is empty");
    }
    return names;
  }

  /**
   * Describes a failure without secrets. Kafka's messages quote settings, and a broken JAAS line
   * word by word.
   */
  public static String describe(Throwable failure, Map<String, String> properties) {
    String said = Failures.describe(failure);
    for (Map.Entry<String, String> property : properties.entrySet()) {
      if (SECRET.matcher(property.getKey()).matches()) {
        for (String word : property.getValue().split("[\\s=\"';]+", -1)) {
          said = word.length() < 3 ? said : said.replace(word, "***");
        }
      }
    }
    return said;
  }
}
