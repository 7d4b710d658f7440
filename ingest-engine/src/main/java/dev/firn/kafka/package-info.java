/** DESCRIBE. */
@NullMarked
package dev.firn.kafka;

import org.jspecify.annotations.NullMarked;
