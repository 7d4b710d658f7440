/** DESCRIBE. */
@NullMarked
package dev.firn.flink.internal.route;

import org.jspecify.annotations.NullMarked;
