/** DESCRIBE. */
@NullMarked
package dev.firn.mysql.internal.types;

import org.jspecify.annotations.NullMarked;
