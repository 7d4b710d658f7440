/** DESCRIBE. */
@NullMarked
package dev.firn.columnar.keys;

import org.jspecify.annotations.NullMarked;
