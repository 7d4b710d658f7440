/** DESCRIBE. */
@NullMarked
package dev.firn.writer.internal.files;

import org.jspecify.annotations.NullMarked;
