/** DESCRIBE. */
@NullMarked
package dev.firn.postgres.internal.rows;

import org.jspecify.annotations.NullMarked;
