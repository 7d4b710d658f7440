/** Turns events into Arrow batches, and sends each to the writer of its bucket. */
@NullMarked
package dev.firn.flink.internal.route;

import org.jspecify.annotations.NullMarked;
