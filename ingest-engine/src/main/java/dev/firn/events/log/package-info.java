/** DESCRIBE. */
@NullMarked
package dev.firn.events.log;

import org.jspecify.annotations.NullMarked;
