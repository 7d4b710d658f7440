/** What Iceberg makes by reflection, and so must be public. */
@NullMarked
package dev.firn.benchmarks.flink.internal;

import org.jspecify.annotations.NullMarked;
