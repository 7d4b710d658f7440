/** DESCRIBE. */
@NullMarked
package dev.firn.engine.internal.copy;

import org.jspecify.annotations.NullMarked;
