/** Infers the schemas of tables from their events, and writes events as rows of those tables. */
@NullMarked
package dev.firn.events.schema;

import org.jspecify.annotations.NullMarked;
