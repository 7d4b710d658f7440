/** Measures Firn, alone and beside PostgreSQL's own limit, Debezium and Flink CDC. */
@NullMarked
package dev.firn.benchmarks;

import org.jspecify.annotations.NullMarked;
