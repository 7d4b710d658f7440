/**
 * Runs a pipeline: the cycle of planning, streaming and committing. Start at {@link
 * dev.firn.engine.runtime.IngestEngine}.
 */
@NullMarked
package dev.firn.engine.runtime;

import org.jspecify.annotations.NullMarked;
