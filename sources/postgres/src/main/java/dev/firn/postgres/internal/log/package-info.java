/** Decodes the messages of pgoutput into each table's change batches. */
@NullMarked
package dev.firn.postgres.internal.log;

import org.jspecify.annotations.NullMarked;
