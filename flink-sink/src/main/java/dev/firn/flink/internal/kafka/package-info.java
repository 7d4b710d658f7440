/** Reads a pipeline's topics through Flink's Kafka source. */
@NullMarked
package dev.firn.flink.internal.kafka;

import org.jspecify.annotations.NullMarked;
