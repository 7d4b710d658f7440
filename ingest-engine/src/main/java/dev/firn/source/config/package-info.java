/** DESCRIBE. */
@NullMarked
package dev.firn.source.config;

import org.jspecify.annotations.NullMarked;
