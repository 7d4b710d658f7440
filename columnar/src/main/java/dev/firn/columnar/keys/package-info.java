/** Encodes keys as bytes that sort as their values do, and sorts rows by them. */
@NullMarked
package dev.firn.columnar.keys;

import org.jspecify.annotations.NullMarked;
