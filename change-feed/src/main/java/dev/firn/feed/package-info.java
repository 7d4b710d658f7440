/** Reads the rows of an Iceberg table. */
@NullMarked
package dev.firn.feed;

import org.jspecify.annotations.NullMarked;
