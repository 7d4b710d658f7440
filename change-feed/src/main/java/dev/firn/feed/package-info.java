/** Reads the rows of an Iceberg table at a snapshot, and its changes between two. */
@NullMarked
package dev.firn.feed;

import org.jspecify.annotations.NullMarked;
