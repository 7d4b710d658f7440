/** DESCRIBE. */
@NullMarked
package dev.firn.source.table;

import org.jspecify.annotations.NullMarked;
