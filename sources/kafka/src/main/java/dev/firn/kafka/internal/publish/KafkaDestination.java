package dev.firn.kafka.internal.publish;

import dev.firn.kafka.KafkaClientSettings;
import dev.firn.source.config.ConfigNode;
import dev.firn.source.publish.MessageDestination;
import dev.firn.source.publish.MessageDestinationFactory;
import dev.firn.source.publish.MessageProducer;
import java.time.Duration;
import java.util.HashMap;
import java.util.Map;
import java.util.Optional;
import java.util.function.Consumer;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerConfig;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.KafkaException;
import org.apache.kafka.common.config.ConfigException;
import org.apache.kafka.common.errors.RecordTooLargeException;
import org.apache.kafka.common.errors.RetriableException;
import org.apache.kafka.common.errors.UnknownTopicOrPartitionException;
import org.jspecify.annotations.Nullable;

/**
 * A Kafka cluster to publish to.
 *
 * @param client the user's properties for Kafka's producer, which may hold secrets
 */
public record KafkaDestination(String brokers, Map<String, String> client)
    implements MessageDestination {
  /** The properties that delivery and order depend on. */
  private static final Map<String, String> FIXED =
      Map.of(
          "acks", "all",
          "enable.idempotence", "true",
          "partitioner.ignore.keys", "false",
          "key.serializer", "org.apache.kafka.common.serialization.StringSerializer",
          "value.serializer", "org.apache.kafka.common.serialization.StringSerializer");

  private static final Map<String, String> DEFAULTS =
      Map.of(
          "client.id", "firn-publish",
          "enable.metrics.push", "false",
          "batch.size", "131072",
          "max.block.ms", "10000",
          "request.timeout.ms", "20000",
          "delivery.timeout.ms", "30000");

  /** The entry point for {@link java.util.ServiceLoader}. */
  public static final class Factory implements MessageDestinationFactory {
    @Override
    public MessageDestination read(ConfigNode publish) {
      KafkaDestination destination =
          new KafkaDestination(
              KafkaClientSettings.brokers(publish.require("brokers")),
              publish.find("properties").map(KafkaDestination::readClient).orElse(Map.of()));
      try {
        ProducerConfig.configDef().parse(destination.producerProperties());
        return destination;
      } catch (ConfigException e) {
        throw publish
            .require("properties")
            .error("is refused by Kafka's client: " + destination.describe(e));
      }
    }
  }

  private record Producer(KafkaProducer<String, String> kafka) implements MessageProducer {
    /** Records without a key all go to the first partition, which keeps them in order. */
    @Override
    @SuppressWarnings("FutureReturnValueIgnored") // the callback has the outcome
    public void send(
        String topic,
        @Nullable String key,
        String value,
        Consumer<@Nullable Exception> onCompletion) {
      try {
        kafka.send(
            new ProducerRecord<>(topic, key == null ? (Integer) 0 : null, key, value),
            (unused, failure) -> onCompletion.accept(failure));
      } catch (KafkaException | IllegalStateException e) {
        onCompletion.accept(e);
      }
    }

    @Override
    public void close() {
      kafka.close(Duration.ZERO);
    }
  }

  @Override
  public MessageProducer openProducer() {
    return new Producer(new KafkaProducer<>(producerProperties()));
  }

  @Override
  public String describe(Throwable failure) {
    return KafkaClientSettings.describe(failure, client);
  }

  @Override
  public boolean isOutage(Throwable failure) {
    return failure instanceof RetriableException
        && !(failure.getCause() instanceof UnknownTopicOrPartitionException);
  }

  @Override
  public Optional<String> remedy(Throwable failure) {
    return failure instanceof RecordTooLargeException
        ? Optional.of(
            "Raise max.request.size under publish.properties, and the topic's max.message.bytes.")
        : Optional.empty();
  }

  @Override
  public String toString() {
    return brokers;
  }

  Map<String, Object> producerProperties() {
    Map<String, Object> properties = new HashMap<>(DEFAULTS);
    properties.putAll(client);
    properties.putAll(FIXED);
    properties.put("bootstrap.servers", brokers);
    return properties;
  }

  private static Map<String, String> readClient(ConfigNode node) {
    Map<String, String> client = new HashMap<>();
    for (Map.Entry<String, ConfigNode> entry : node.entries().entrySet()) {
      String name = entry.getKey();
      ConfigNode value = entry.getValue();
      if (name.equals("bootstrap.servers")) {
        throw value.error("is set by publish.brokers");
      }
      if (name.equals("transactional.id")
          || !FIXED.getOrDefault(name, value.text()).equals(value.text())) {
        throw value.error("cannot be set: records could be lost, or change their order");
      }
      client.put(name, value.text());
    }
    return Map.copyOf(client);
  }
}
