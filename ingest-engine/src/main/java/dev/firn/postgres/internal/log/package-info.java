/** DESCRIBE. */
@NullMarked
package dev.firn.postgres.internal.log;

import org.jspecify.annotations.NullMarked;
