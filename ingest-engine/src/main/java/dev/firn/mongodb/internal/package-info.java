/** DESCRIBE. */
@NullMarked
package dev.firn.mongodb.internal;

import org.jspecify.annotations.NullMarked;
