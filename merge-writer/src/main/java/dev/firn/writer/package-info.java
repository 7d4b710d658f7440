/** DESCRIBE. */
@NullMarked
package dev.firn.writer;

import org.jspecify.annotations.NullMarked;
