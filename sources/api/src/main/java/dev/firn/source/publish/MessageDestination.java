package dev.firn.source.publish;

import java.util.Optional;

/**
 * The brokers to publish to, with their client's settings. Immutable, and equal to another with the
 * same settings. Its {@code toString} is the brokers' address, with no secret.
 */
public interface MessageDestination {
  MessageProducer openProducer();

  /** A failure in words, without the secrets that the client may have quoted. */
  String describe(Throwable failure);

  /** Whether the failure of one send would hit every other topic too. */
  boolean isOutage(Throwable failure);

  /** What the user has to change, as a sentence, if a send cannot succeed without that. */
  Optional<String> remedy(Throwable failure);
}
