/** DESCRIBE. */
@NullMarked
package dev.firn.columnar.text;

import org.jspecify.annotations.NullMarked;
