/** DESCRIBE. */
@NullMarked
package dev.firn.columnar.deletes;

import org.jspecify.annotations.NullMarked;
