/** The operators of the sink. Start at {@link MergeSink}. */
@NullMarked
package dev.firn.flink.internal;

import org.jspecify.annotations.NullMarked;
