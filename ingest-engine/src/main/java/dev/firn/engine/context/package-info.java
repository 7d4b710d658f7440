/** DESCRIBE. */
@NullMarked
package dev.firn.engine.context;

import org.jspecify.annotations.NullMarked;
