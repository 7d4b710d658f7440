/** Tracks how far a stream has read, how fresh that is, and when it last committed. */
@NullMarked
package dev.firn.engine.internal.progress;

import org.jspecify.annotations.NullMarked;
