/** DESCRIBE. */
@NullMarked
package dev.firn.catalog.failure;

import org.jspecify.annotations.NullMarked;
