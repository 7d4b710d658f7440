/** Real servers on loopback, for the demo, end-to-end tests and benchmarks. */
@NullMarked
package dev.firn.servers;

import org.jspecify.annotations.NullMarked;
