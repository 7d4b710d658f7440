/** DESCRIBE. */
@NullMarked
package dev.firn.catalog.internal.client;

import org.jspecify.annotations.NullMarked;
