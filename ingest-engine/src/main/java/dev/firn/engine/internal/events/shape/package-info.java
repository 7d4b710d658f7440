/** The shapes of tables as they are learned from events, and the rows that events make in them. */
@NullMarked
package dev.firn.engine.internal.events.shape;

import org.jspecify.annotations.NullMarked;
