/** What a job stores in Flink's checkpoints and in its tables, to commit exactly once. */
@NullMarked
package dev.firn.flink.internal.state;

import org.jspecify.annotations.NullMarked;
