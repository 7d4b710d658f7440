/** DESCRIBE. */
@NullMarked
package dev.firn.source.support;

import org.jspecify.annotations.NullMarked;
