/** DESCRIBE. */
@NullMarked
package dev.firn.events.history;

import org.jspecify.annotations.NullMarked;
