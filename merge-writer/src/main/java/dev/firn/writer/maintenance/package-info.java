/** Compaction, snapshot expiry, removal of orphan files, and rewrites of a column. */
@NullMarked
package dev.firn.writer.maintenance;

import org.jspecify.annotations.NullMarked;
