/** DESCRIBE. */
@NullMarked
package dev.firn.flink.internal.job;

import org.jspecify.annotations.NullMarked;
