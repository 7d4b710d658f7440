/** What a failover does to the log, and whether the pipeline would survive one. */
@NullMarked
package dev.firn.postgres.internal.failover;

import org.jspecify.annotations.NullMarked;
