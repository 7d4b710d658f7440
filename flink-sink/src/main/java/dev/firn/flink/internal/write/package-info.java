/** DESCRIBE. */
@NullMarked
package dev.firn.flink.internal.write;

import org.jspecify.annotations.NullMarked;
