/** DESCRIBE. */
@NullMarked
package dev.firn.writer.internal.merge;

import org.jspecify.annotations.NullMarked;
