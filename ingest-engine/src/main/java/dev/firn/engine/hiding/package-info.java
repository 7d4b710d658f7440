/** Decides which columns stay out of the lake, and remembers that across changes to the source. */
@NullMarked
package dev.firn.engine.hiding;

import org.jspecify.annotations.NullMarked;
