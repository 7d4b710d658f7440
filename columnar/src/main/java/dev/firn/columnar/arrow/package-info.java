/** DESCRIBE. */
@NullMarked
package dev.firn.columnar.arrow;

import org.jspecify.annotations.NullMarked;
