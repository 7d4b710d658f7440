/** DESCRIBE. */
@NullMarked
package dev.firn.mongodb;

import org.jspecify.annotations.NullMarked;
