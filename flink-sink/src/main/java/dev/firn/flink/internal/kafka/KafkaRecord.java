package dev.firn.flink.internal.kafka;

import org.jspecify.annotations.Nullable;

/**
 * A record as it goes from Flink's source to a router.
 *
 * @param placeholder whether it only says that there is nothing more to read up to its offset
 */
@SuppressWarnings("ArrayRecordComponent") // never compared
public record KafkaRecord(
    String topic,
    int partition,
    long offset,
    byte @Nullable [] key,
    byte[] value,
    boolean placeholder) {}
