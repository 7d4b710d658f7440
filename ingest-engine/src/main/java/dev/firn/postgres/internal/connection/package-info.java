/** DESCRIBE. */
@NullMarked
package dev.firn.postgres.internal.connection;

import org.jspecify.annotations.NullMarked;
