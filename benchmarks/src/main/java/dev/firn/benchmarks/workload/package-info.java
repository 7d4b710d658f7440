/** The generated rows and changes, and the checksums that prove a result right. */
@NullMarked
package dev.firn.benchmarks.workload;

import org.jspecify.annotations.NullMarked;
