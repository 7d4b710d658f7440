/** Opens a lake: an Iceberg catalog and its storage. */
@NullMarked
package dev.firn.catalog;

import org.jspecify.annotations.NullMarked;
