/** What the demo shares with the benchmark. No API. */
@NullMarked
package dev.firn.examples.support;

import org.jspecify.annotations.NullMarked;
