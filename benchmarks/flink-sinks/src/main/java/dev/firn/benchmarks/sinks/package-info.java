/** Two Flink jobs that differ only in their sink. */
@NullMarked
package dev.firn.benchmarks.sinks;

import org.jspecify.annotations.NullMarked;
