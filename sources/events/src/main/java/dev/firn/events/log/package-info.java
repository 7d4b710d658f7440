/** The interface of a log of raw records, and its stored positions. */
@NullMarked
package dev.firn.events.log;

import org.jspecify.annotations.NullMarked;
