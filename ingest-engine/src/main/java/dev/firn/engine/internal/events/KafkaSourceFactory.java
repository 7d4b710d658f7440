package dev.firn.engine.internal.events;

import dev.firn.engine.internal.settings.Node;
import dev.firn.engine.internal.settings.SourceFactory;
import dev.firn.engine.internal.settings.SourceSettings;
import java.nio.file.Path;
import java.util.List;

/** Change events in Kafka topics. */
public final class KafkaSourceFactory implements SourceFactory {
  @Override
  public List<String> types() {
    return List.of("kafka");
  }

  @Override
  public SourceSettings read(Node source, Path folder) {
    return EventSettings.readKafka(source);
  }
}
