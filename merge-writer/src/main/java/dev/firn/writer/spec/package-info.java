/** DESCRIBE. */
@NullMarked
package dev.firn.writer.spec;

import org.jspecify.annotations.NullMarked;
