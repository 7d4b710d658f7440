/** Gives the tables whose rule has {@code history: true} their history tables. */
@NullMarked
package dev.firn.engine.internal.history;

import org.jspecify.annotations.NullMarked;
