/** The event formats, each of which decodes one message into a change event. */
@NullMarked
package dev.firn.events.format;

import org.jspecify.annotations.NullMarked;
