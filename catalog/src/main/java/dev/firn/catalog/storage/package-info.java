/** The files of a lake: local ones, remote ones, and the caches in front of them. */
@NullMarked
package dev.firn.catalog.storage;

import org.jspecify.annotations.NullMarked;
