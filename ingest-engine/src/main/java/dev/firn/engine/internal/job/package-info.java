/** Runs long work on single tables in the background, beside the stream. */
@NullMarked
package dev.firn.engine.internal.job;

import org.jspecify.annotations.NullMarked;
