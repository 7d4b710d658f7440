/**
 * Intents, which say only that a row is about to be written, and the look-ups that find out what
 * became of it.
 */
@NullMarked
package dev.firn.events.internal.intent;

import org.jspecify.annotations.NullMarked;
