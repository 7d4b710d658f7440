/** DESCRIBE. */
@NullMarked
package dev.firn.events;

import org.jspecify.annotations.NullMarked;
