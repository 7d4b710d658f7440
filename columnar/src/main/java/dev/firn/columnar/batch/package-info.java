/** DESCRIBE. */
@NullMarked
package dev.firn.columnar.batch;

import org.jspecify.annotations.NullMarked;
