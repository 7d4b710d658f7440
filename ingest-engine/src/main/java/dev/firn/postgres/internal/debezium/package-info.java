/**
 * Debezium's embedded engine, run so that it delivers the slot's messages with their values
 * untouched.
 */
@NullMarked
package dev.firn.postgres.internal.debezium;

import org.jspecify.annotations.NullMarked;
