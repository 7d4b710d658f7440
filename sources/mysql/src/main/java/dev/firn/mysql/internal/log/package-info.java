/**
 * Turns the binlog's transactions into each table's change batches, and detects the changes that it
 * does not log.
 */
@NullMarked
package dev.firn.mysql.internal.log;

import org.jspecify.annotations.NullMarked;
