/** Measures the time, memory and files of a process. */
@NullMarked
package dev.firn.benchmarks.measure;

import org.jspecify.annotations.NullMarked;
