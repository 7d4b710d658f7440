/** What the demo shares with the benchmark. No API. */
@NullMarked
package dev.firn.examples.internal;

import org.jspecify.annotations.NullMarked;
