/** DESCRIBE. */
@NullMarked
package dev.firn.source.ability;

import org.jspecify.annotations.NullMarked;
