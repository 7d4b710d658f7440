package dev.firn.kafka;

import dev.firn.events.EventSettings;
import dev.firn.source.SourceFactory;
import dev.firn.source.SourceSettings;
import dev.firn.source.config.ConfigNode;
import java.nio.file.Path;
import java.util.List;

/** Change events in Kafka topics. */
public final class KafkaSourceFactory implements SourceFactory {
  @Override
  public List<String> types() {
    return List.of("kafka");
  }

  @Override
  public SourceSettings read(ConfigNode source, Path folder) {
    EventSettings.allowKeys(source, "brokers", "topics", "properties");
    return EventSettings.read(source, KafkaSettings.read(source));
  }
}
