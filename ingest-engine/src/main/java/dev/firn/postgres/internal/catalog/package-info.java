/** DESCRIBE. */
@NullMarked
package dev.firn.postgres.internal.catalog;

import org.jspecify.annotations.NullMarked;
