/** Runs Debezium's embedded engine so that it delivers the slot's messages undecoded. */
@NullMarked
package dev.firn.postgres.internal.debezium;

import org.jspecify.annotations.NullMarked;
