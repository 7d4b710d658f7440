/** DESCRIBE. */
@NullMarked
package dev.firn.engine.config;

import org.jspecify.annotations.NullMarked;
