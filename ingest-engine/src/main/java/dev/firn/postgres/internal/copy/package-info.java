/** DESCRIBE. */
@NullMarked
package dev.firn.postgres.internal.copy;

import org.jspecify.annotations.NullMarked;
