/** Schedules compaction and snapshot expiry, beside the stream or alone. */
@NullMarked
package dev.firn.engine.internal.maintenance;

import org.jspecify.annotations.NullMarked;
