package dev.firn.kafka;

import dev.firn.catalog.FirnException;
import dev.firn.events.log.LogSettings;
import dev.firn.source.config.ConfigNode;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletionException;
import java.util.function.Predicate;
import java.util.regex.Pattern;
import java.util.regex.PatternSyntaxException;
import java.util.stream.Collectors;
import javax.security.auth.login.LoginException;
import org.apache.kafka.common.KafkaFuture;
import org.apache.kafka.common.config.ConfigException;
import org.apache.kafka.common.errors.AuthenticationException;
import org.apache.kafka.common.errors.AuthorizationException;
import org.apache.kafka.common.serialization.ByteArrayDeserializer;

/**
 * Which topics to read, and how to reach them. Its {@code toString} has no secret.
 *
 * @param topics each a name or, if no topic could be named so, a regular expression
 * @param properties for Kafka's clients, such as those of SASL and TLS
 */
public record KafkaSettings(String brokers, List<String> topics, Map<String, String> properties)
    implements LogSettings {
  /** The properties that the user may not set, as they decide which records arrive. */
  private static final Map<String, String> FIXED_PROPERTIES =
      Map.of(
          "isolation.level", "read_committed",
          "enable.auto.commit", "false",
          "auto.offset.reset", "none",
          "allow.auto.create.topics", "false",
          "key.deserializer", ByteArrayDeserializer.class.getName(),
          "value.deserializer", ByteArrayDeserializer.class.getName());

  static KafkaSettings read(ConfigNode source) {
    String brokers = KafkaClientSettings.brokers(source.require("brokers"));
    ConfigNode named = source.require("topics");
    List<String> topics =
        named.value() instanceof String text && text.contains("{")
            ? List.of(text)
            : KafkaClientSettings.names(named);
    topics.forEach(topic -> requireRegex(named, topic));
    Map<String, String> properties = new HashMap<>();
    Map<String, ConfigNode> given =
        source.find("properties").map(ConfigNode::entries).orElse(Map.of());
    given.forEach(
        (key, value) -> {
          if (FIXED_PROPERTIES.containsKey(key) || key.equals("bootstrap.servers")) {
            throw value.error(
                "is refused: Firn takes the brokers from source.brokers, reads only committed"
                    + " records and keeps its offsets in the lake");
          }
          properties.put(key, value.text());
        });
    return new KafkaSettings(brokers, topics, Map.copyOf(properties));
  }

  @Override
  public KafkaLog open(Path cacheFolder) {
    return new KafkaLog(this, true);
  }

  /** Matches the whole names of the wanted topics. */
  public Pattern pattern() {
    return Pattern.compile(
        topics.stream()
            .map(topic -> isName(topic) ? Pattern.quote(topic) : "(?:" + topic + ")")
            .collect(Collectors.joining("|")));
  }

  public Predicate<String> wanted() {
    return topics.stream().map(KafkaSettings::matcher).reduce(name -> false, Predicate::or);
  }

  static Predicate<String> matcher(String topic) {
    return isName(topic) ? topic::equals : Pattern.compile(topic).asMatchPredicate();
  }

  Map<String, Object> adminProperties() {
    Map<String, Object> all =
        new HashMap<>(
            Map.of(
                "client.id",
                "firn",
                "request.timeout.ms",
                "15000",
                "default.api.timeout.ms",
                "30000",
                "enable.metrics.push",
                "false"));
    all.putAll(properties);
    all.put("bootstrap.servers", brokers);
    return all;
  }

  public Map<String, Object> consumerProperties() {
    Map<String, Object> all = adminProperties();
    all.putIfAbsent("max.poll.records", "2000");
    all.putAll(FIXED_PROPERTIES);
    return all;
  }

  <T> T await(KafkaFuture<T> answer) {
    try {
      return answer.toCompletionStage().toCompletableFuture().join();
    } catch (CompletionException e) {
      throw explain(e);
    }
  }

  FirnException explain(Throwable failure) {
    String said = KafkaClientSettings.describe(failure, properties);
    for (Throwable cause = failure; cause != null; cause = cause.getCause()) {
      if (cause instanceof ConfigException
          || cause instanceof AuthenticationException
          || cause instanceof AuthorizationException
          || cause instanceof IllegalArgumentException
          || cause instanceof LoginException) {
        boolean unresolved = said.contains("resolvable");
        String text =
            "Kafka at %s cannot be used: %s. Check source.brokers and source.properties."
                .formatted(brokers, said);
        return unresolved
            ? new FirnException.OutsideFailure(text)
            : new FirnException.BadSettings(text);
      }
    }
    return new FirnException.OutsideFailure(
        "Kafka at %s failed: %s. Nothing is lost; try again.".formatted(brokers, said));
  }

  @Override
  public String toString() {
    return brokers + "/" + String.join(",", topics);
  }

  private static boolean isName(String topic) {
    return topic.matches("[\\w.-]+");
  }

  private static void requireRegex(ConfigNode node, String topic) {
    if (topic.isEmpty()) {
      throw node.error("has an empty entry");
    }
    try {
      Pattern.compile(topic);
    } catch (PatternSyntaxException e) {
      throw node.error(
          "has %s, which is neither a name nor a regular expression: %s"
              .formatted(topic, e.getDescription()));
    }
  }
}
