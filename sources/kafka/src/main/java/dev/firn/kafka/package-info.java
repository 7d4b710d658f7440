/**
 * Kafka topics as a log of events, with the checks for records that retention or compaction has
 * removed.
 */
@NullMarked
package dev.firn.kafka;

import org.jspecify.annotations.NullMarked;
