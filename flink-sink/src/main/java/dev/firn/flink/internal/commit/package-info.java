/** Commits all writers' files when a checkpoint is complete. */
@NullMarked
package dev.firn.flink.internal.commit;

import org.jspecify.annotations.NullMarked;
