/** Exports a snapshot, and finds its position in the log. */
@NullMarked
package dev.firn.postgres.internal.snapshot;

import org.jspecify.annotations.NullMarked;
