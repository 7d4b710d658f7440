/** JMH benchmarks of the inner loops. Each figure is the time for one value, key or row. */
@NullMarked
package dev.firn.benchmarks.internal.micro;

import org.jspecify.annotations.NullMarked;
