/** DESCRIBE. */
@NullMarked
package dev.firn.postgres;

import org.jspecify.annotations.NullMarked;
