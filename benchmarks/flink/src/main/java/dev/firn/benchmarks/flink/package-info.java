/** Flink CDC into Iceberg's sink, set up as someone who wants it to be fast would. */
@NullMarked
package dev.firn.benchmarks.flink;

import org.jspecify.annotations.NullMarked;
