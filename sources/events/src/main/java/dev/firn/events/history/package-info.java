/** Orders truncations and snapshots against the other events of a table, across partitions. */
@NullMarked
package dev.firn.events.history;

import org.jspecify.annotations.NullMarked;
