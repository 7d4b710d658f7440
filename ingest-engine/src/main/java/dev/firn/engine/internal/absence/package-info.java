/** Keeps track of the tables that are out of the stream, and of the log that is held for them. */
@NullMarked
package dev.firn.engine.internal.absence;

import org.jspecify.annotations.NullMarked;
