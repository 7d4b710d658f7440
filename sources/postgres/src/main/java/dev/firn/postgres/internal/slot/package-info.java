/**
 * The replication slot, the interface of its two readers, and the reader that works without
 * Debezium.
 */
@NullMarked
package dev.firn.postgres.internal.slot;

import org.jspecify.annotations.NullMarked;
