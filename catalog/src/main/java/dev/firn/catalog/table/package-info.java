/**
 * What Firn stores in an Iceberg table beside the rows: positions, tags, cursors and its own
 * columns.
 */
@NullMarked
package dev.firn.catalog.table;

import org.jspecify.annotations.NullMarked;
