/** What the two readers of a replication slot have in common. */
@NullMarked
package dev.firn.engine.internal.postgres.slot;

import org.jspecify.annotations.NullMarked;
