/** DESCRIBE. */
@NullMarked
package dev.firn.flink.internal.kafka;

import org.jspecify.annotations.NullMarked;
