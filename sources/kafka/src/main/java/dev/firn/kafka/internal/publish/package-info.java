/** Publishes records with Kafka's producer. */
@NullMarked
package dev.firn.kafka.internal.publish;

import org.jspecify.annotations.NullMarked;
