/** DESCRIBE. */
@NullMarked
package dev.firn.events.internal.stream;

import org.jspecify.annotations.NullMarked;
