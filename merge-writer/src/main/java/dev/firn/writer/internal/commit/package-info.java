/** Holds the pending commit, and commits it by compare-and-set, with retries. */
@NullMarked
package dev.firn.writer.internal.commit;

import org.jspecify.annotations.NullMarked;
