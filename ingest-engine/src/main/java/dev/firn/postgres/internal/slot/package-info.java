/** DESCRIBE. */
@NullMarked
package dev.firn.postgres.internal.slot;

import org.jspecify.annotations.NullMarked;
