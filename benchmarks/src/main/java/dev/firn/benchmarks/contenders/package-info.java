/** DESCRIBE. */
@NullMarked
package dev.firn.benchmarks.contenders;

import org.jspecify.annotations.NullMarked;
