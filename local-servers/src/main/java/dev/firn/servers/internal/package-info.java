/** Real servers on loopback, for the demo, end-to-end tests and benchmarks. */
@NullMarked
package dev.firn.servers.internal;

import org.jspecify.annotations.NullMarked;
