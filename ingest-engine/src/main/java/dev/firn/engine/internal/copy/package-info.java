/** Copies whole tables in the background, and purges the values that a new copy hides. */
@NullMarked
package dev.firn.engine.internal.copy;

import org.jspecify.annotations.NullMarked;
