/** Runs a pipeline: copies, the stream, commits and checkpoints. Start at {@link Engine}. */
@NullMarked
package dev.firn.engine.internal.run;

import org.jspecify.annotations.NullMarked;
