/** DESCRIBE. */
@NullMarked
package dev.firn.catalog.address;

import org.jspecify.annotations.NullMarked;
