/** Formats, each of which turns one message into an event, whatever the table's shape. */
@NullMarked
package dev.firn.events.format;

import org.jspecify.annotations.NullMarked;
