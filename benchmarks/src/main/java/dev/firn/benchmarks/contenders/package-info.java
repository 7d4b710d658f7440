/** The programs that are timed: Firn, Debezium, Flink CDC, and the limits to compare with. */
@NullMarked
package dev.firn.benchmarks.contenders;

import org.jspecify.annotations.NullMarked;
