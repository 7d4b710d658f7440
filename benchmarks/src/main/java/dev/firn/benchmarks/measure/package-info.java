/** DESCRIBE. */
@NullMarked
package dev.firn.benchmarks.measure;

import org.jspecify.annotations.NullMarked;
