/** The lake of the cloud benchmark, and what its requests would cost. */
@NullMarked
package dev.firn.benchmarks.cloud;

import org.jspecify.annotations.NullMarked;
