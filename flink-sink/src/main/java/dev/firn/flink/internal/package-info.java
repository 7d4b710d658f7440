/** The Flink sink that connects the operators. Start at {@link MergeSink}. */
@NullMarked
package dev.firn.flink.internal;

import org.jspecify.annotations.NullMarked;
