package dev.firn.source.publish;

import dev.firn.source.config.ConfigNode;

/** Provides the client for the key {@code publish}. Found by {@link java.util.ServiceLoader}. */
public interface MessageDestinationFactory {
  /** Reads and checks the keys {@code brokers} and {@code properties}. Does not connect. */
  MessageDestination read(ConfigNode publish);
}
