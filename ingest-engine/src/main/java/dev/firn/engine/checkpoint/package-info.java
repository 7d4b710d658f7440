/** DESCRIBE. */
@NullMarked
package dev.firn.engine.checkpoint;

import org.jspecify.annotations.NullMarked;
