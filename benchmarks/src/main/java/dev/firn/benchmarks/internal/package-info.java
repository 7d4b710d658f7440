/** Generated orders, which the Flink jobs need too. */
@NullMarked
package dev.firn.benchmarks.internal;

import org.jspecify.annotations.NullMarked;
