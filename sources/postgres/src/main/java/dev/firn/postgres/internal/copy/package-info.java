/** Copies tables in ranges from an exported snapshot, with binary {@code COPY}. */
@NullMarked
package dev.firn.postgres.internal.copy;

import org.jspecify.annotations.NullMarked;
