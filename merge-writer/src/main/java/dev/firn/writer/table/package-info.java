/** DESCRIBE. */
@NullMarked
package dev.firn.writer.table;

import org.jspecify.annotations.NullMarked;
