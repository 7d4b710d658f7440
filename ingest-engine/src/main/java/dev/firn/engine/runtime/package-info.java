/** DESCRIBE. */
@NullMarked
package dev.firn.engine.runtime;

import org.jspecify.annotations.NullMarked;
