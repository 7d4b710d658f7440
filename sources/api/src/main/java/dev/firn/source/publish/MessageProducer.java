package dev.firn.source.publish;

import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/** A connection to a message broker. One thread sends; another may close it. */
public interface MessageProducer extends AutoCloseable {
  /**
   * Starts to send a record. Within a topic, records with the same key keep their order, and so do
   * those without a key. It may block, until its thread is interrupted.
   *
   * @param onCompletion called once, on any thread: with null when the broker has stored the
   *     record, or else with the failure
   */
  void send(
      String topic, @Nullable String key, String value, Consumer<@Nullable Exception> onCompletion);

  /** Drops the records that are not sent yet. */
  @Override
  void close();
}
