/** The application, the migrations and the observers of the soak benchmark. */
@NullMarked
package dev.firn.benchmarks.soak;

import org.jspecify.annotations.NullMarked;
