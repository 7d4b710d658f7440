/** DESCRIBE. */
@NullMarked
package dev.firn.catalog.concurrent;

import org.jspecify.annotations.NullMarked;
