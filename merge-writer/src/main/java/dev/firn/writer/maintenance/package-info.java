/** DESCRIBE. */
@NullMarked
package dev.firn.writer.maintenance;

import org.jspecify.annotations.NullMarked;
