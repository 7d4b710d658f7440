/** DESCRIBE. */
@NullMarked
package dev.firn.flink.internal.state;

import org.jspecify.annotations.NullMarked;
