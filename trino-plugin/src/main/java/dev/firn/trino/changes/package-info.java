/** The table function {@code system.changes}, which gives a table's change feed as rows. */
@NullMarked
package dev.firn.trino.changes;

import org.jspecify.annotations.NullMarked;
