/** Reads a log of events as a change stream, and rebuilds tables after a new snapshot. */
@NullMarked
package dev.firn.events.internal.stream;

import org.jspecify.annotations.NullMarked;
