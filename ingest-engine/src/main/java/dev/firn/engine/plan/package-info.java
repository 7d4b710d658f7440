/** DESCRIBE. */
@NullMarked
package dev.firn.engine.plan;

import org.jspecify.annotations.NullMarked;
