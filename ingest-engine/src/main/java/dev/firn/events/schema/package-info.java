/** The shapes of tables as they are learned from events, and the rows that events make in them. */
@NullMarked
package dev.firn.events.schema;

import org.jspecify.annotations.NullMarked;
